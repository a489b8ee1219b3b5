"""`kbench check --against`, in the repository layouts that users have.

The working tree's backend returns worse centers than the ref's, which shows whose code ran. That
needs no timing, so the budget allows one process pair.
"""

import contextlib
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

COMMON_ARGUMENTS = ["dataset=blobs", "seeds=3", "--against", "HEAD"]
USER_BACKEND_ARGUMENTS = ["backends=[mykm.fit]", *COMMON_ARGUMENTS]
MIN_BUDGET = ["--budget", "0.01"]
SHIFT_CENTERS = "result = kbench.Fit(result.centers + 0.5, result.n_iter)"
NATIVE_BACKEND = """
    import ctypes, pathlib
    import kbench
    from kbench.implementations import lloyd

    library = pathlib.Path(__file__).with_name("offset.so")
    OFFSET = ctypes.CDLL(str(library)).offset() if library.exists() else 0

    def fit(X, task):
        return kbench.Fit(lloyd.fit(X, task).centers + OFFSET)
"""
NUMBA_BACKEND = """
    import kbench, numba
    from callee import get_offset
    from kbench.implementations import lloyd

    @numba.njit(cache=True)
    def get_cached_offset():
        return get_offset()

    def fit(X, task):
        return kbench.Fit(lloyd.fit(X, task).centers + get_cached_offset())
"""


def read_all_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.mark.usefixtures("early_interim_analysis")
def test_slowdown_fails_without_modifying_repository(
    write_backend, commit_all, run_git, run_check, write_file
):
    write_backend()
    write_file(".gitattributes", "mykm.py export-ignore")
    commit_all()
    write_backend(delay_seconds=1)
    run_git("stash")
    write_backend(delay_seconds=2)
    run_git("add", "mykm.py")
    write_backend(delay_seconds=0.012)
    original_files = read_all_files(".")
    output = run_check(*USER_BACKEND_ARGUMENTS, "max_iter=2", "--budget", "200", status=1)
    assert "SLOWER" in output
    assert "Quality against HEAD" in output
    assert read_all_files(".") == original_files


@pytest.mark.usefixtures("early_interim_analysis")
def test_speedup_from_yaml_option(write_backend, commit_all, run_check, write_file):
    template = "{{target: mykm.fit, options: {{extra_delay_seconds: {}}}}}"
    write_backend()
    write_file("conf/backend/custom.yaml", template.format(0.012))
    commit_all()
    write_file("conf/backend/custom.yaml", template.format(0.0))
    output = run_check("backends=[custom]", "max_iter=2", *COMMON_ARGUMENTS, "--budget", "200")
    assert "faster" in output


def test_installed_library_with_too_few_samples(commit_all, run_check):
    commit_all()
    output = run_check(
        "backends=[sklearn.cluster.KMeans]", *COMMON_ARGUMENTS, *MIN_BUDGET, status=3
    )
    assert "No change since HEAD" in output
    assert "too noisy to rule out a slowdown of 25%" in output
    assert "Error:" not in output


@pytest.fixture(scope="module")
def layouts_output(tmp_path_factory, write_backend, write_file, commit_all, run_check):
    """The output of one check, run in a subdirectory, with a backend in each layout."""
    repository = tmp_path_factory.mktemp("layouts")
    project = repository / "project"
    write_backend(project / "renamed/old.py")
    write_file(project / "renamed/km.py", "from .old import fit")
    write_backend(repository / "src/src_layout/__init__.py")
    write_backend(project / "submodule/km.py")
    commit_all(project / "submodule")
    commit_all(repository)

    (project / "renamed/old.py").unlink()
    write_backend(project / "renamed/new.py", after_fit=SHIFT_CENTERS)
    write_file(project / "renamed/km.py", "from .new import fit")
    write_backend(repository / "src/src_layout/__init__.py", after_fit=SHIFT_CENTERS)
    write_backend(project / "submodule/km.py", after_fit=SHIFT_CENTERS)
    commit_all(project / "submodule")
    backends = "backends=[renamed.km.fit,src_layout.fit,submodule.km.fit]"
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(repository / "src")
        return run_check(backends, *COMMON_ARGUMENTS, *MIN_BUDGET, status=1, cwd=project)


@pytest.mark.parametrize("backend", ["renamed.km.fit", "src_layout.fit", "submodule.km.fit"])
def test_base_code_comes_from_ref(layouts_output, backend):
    assert re.search(rf"WORSE +{backend}", layouts_output)


def test_builtin_backends_through_import_hook(commit_all, run_check, write_file, tmp_path):
    """The layout of this repository, installed as setuptools does for `pip install -e`."""
    for name in ("implementations", "conf"):
        shutil.copytree(import_module(f"kbench.{name}").__path__[0], Path("repo", name))
    hook_source = f"""
        import sys
        from importlib.util import spec_from_file_location

        class EditableFinder:
            def find_spec(self, name, path=None, target=None):
                if name in ("kbench.implementations", "kbench.conf"):
                    file = f"{tmp_path}/repo/{{name.partition('.')[2]}}/__init__.py"
                    return spec_from_file_location(name, file)

        sys.meta_path.insert(0, EditableFinder())
    """
    write_file("site/sitecustomize.py", hook_source)
    commit_all("repo")
    with open("repo/implementations/lloyd_common.py", "a") as module_file:
        module_file.write("\n\ndef run_iterations(*_):\n    return 0\n")
    bbox_config = Path("repo/conf/backend/bbox.yaml")
    bbox_config.write_text(bbox_config.read_text().replace("min_offset: null", "min_offset: 1000"))
    output = run_check(
        "backends=[numpy,bbox]",
        *COMMON_ARGUMENTS,
        *MIN_BUDGET,
        status=1,
        cwd="repo",
        env={"PYTHONPATH": f"{tmp_path}/site"},
        in_subprocess=True,
    )
    assert re.search(r"WORSE +numpy", output)
    assert "Error:" not in output
    assert "No change" not in output


@pytest.fixture(scope="module")
def provenance_output(tmp_path_factory, write_backend, write_file, commit_all, run_check):
    """The output of one check, in which no backend's base code can come from the ref."""
    directory = tmp_path_factory.mktemp("provenance")
    with contextlib.chdir(directory), pytest.MonkeyPatch.context() as monkeypatch:
        core_path = write_backend(directory / "repo/core.py")
        source = f"import runpy\nfit = runpy.run_path('{core_path}')['fit']"
        write_file("repo/absolute_path.py", source)
        for package, import_directory in [("installed", "site-packages"), ("external", "other")]:
            write_backend(f"repo/src/{package}/__init__.py")
            write_backend(f"{import_directory}/{package}/__init__.py")
            monkeypatch.syspath_prepend(directory / import_directory)
        commit_all("repo")
        write_backend("repo/uncommitted.py")
        backends = "backends=[uncommitted.fit,absolute_path.fit,installed.fit,external.fit]"
        return run_check(backends, *COMMON_ARGUMENTS, status=3, cwd="repo")


@pytest.mark.parametrize(
    ("backend", "cause"),
    [
        ("uncommitted.fit", "HEAD lacks it"),
        ("absolute_path.fit", "ran the working tree's core.py"),
        ("installed.fit", "one installed copy"),
        ("external.fit", "outside this repository"),
    ],
)
def test_provenance_error(provenance_output, backend, cause):
    assert re.search(rf"Error: {backend} cannot be compared: .*{cause}", provenance_output)


def test_backend_failure_at_ref_is_unmeasured(write_backend, commit_all, run_check):
    write_backend(before_fit="raise ValueError('not implemented')")
    commit_all()
    write_backend()
    output = run_check(*USER_BACKEND_ARGUMENTS, status=3)
    assert "3 trials had no result before" in output
    assert re.search(r"UNMEASURED .* at the ref, seed .* not implemented", output)


def test_outside_git_repository(write_backend, run_check, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    write_backend()
    assert "needs a git repository" in run_check(*USER_BACKEND_ARGUMENTS, status=3)


def test_build_product_requires_build_command(
    commit_all, run_check, write_file, skip_missing_program
):
    if not shutil.which("cc"):
        skip_missing_program("A C compiler")
    build_command = "cc -shared -fPIC offset.c -o offset.so"
    write_file("mykm.py", NATIVE_BACKEND)
    write_file(".gitignore", "*.so")
    write_file("offset.c", "int offset(void) { return 0; }")
    commit_all()
    write_file("offset.c", "int offset(void) { return 1; }")
    subprocess.run(build_command.split(), check=True)
    output = run_check(*USER_BACKEND_ARGUMENTS, status=3)
    assert "it runs offset.so, which HEAD lacks" in output
    output = run_check(*USER_BACKEND_ARGUMENTS, "--build", "exit 7", status=3)
    assert "--build exited with status 7" in output
    output = run_check(*USER_BACKEND_ARGUMENTS, *MIN_BUDGET, "--build", build_command, status=1)
    assert "WORSE" in output
    assert "Error:" not in output


def test_stale_numba_cache_is_not_used(
    commit_all, run_check, write_file, monkeypatch, tmp_path_factory
):
    pytest.importorskip("numba")
    cache_directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache_directory)
    callee_template = "import numba\n@numba.njit\ndef get_offset():\n    return {}"
    write_file("callee.py", callee_template.format(0.0))
    write_file("mykm.py", NUMBA_BACKEND)
    commit_all()
    subprocess.run([sys.executable, "-c", "import mykm; mykm.get_cached_offset()"], check=True)
    write_file("callee.py", callee_template.format(0.25))
    assert "WORSE" in run_check(*USER_BACKEND_ARGUMENTS, *MIN_BUDGET, status=1)
    assert len(list(cache_directory.rglob("*.nbc"))) == 2  # one for each revision
