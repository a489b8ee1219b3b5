"""Backends in other environments: the keys `python` and `requirements`."""

import json
import pickle
import pickletools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as numpy_strategies

from kbench.config.backends import find_backend
from kbench.errors import InputError
from kbench.execution.environments import build_environment, find_interpreter, needs_build
from kbench.process.rpc_messages import ValueReply, serialize_message
from kbench.process.supervisor import SupervisedProcess

SWEEP = ["dataset=iris", "k=3", "n_init=2", "seeds=2", "track=false", "output_dir=out"]
# NumPy 1 has wheels up to Python 3.12.
OTHER_NUMPY_VERSION = "1.26.4" if sys.version_info < (3, 13) else "2.3.4"
BACKEND_SOURCE = """
    import importlib.util
    from dataclasses import replace

    import kbench
    import numpy as np
    from kbench.implementations import lloyd

    def fit(X, task):
        assert isinstance(task, kbench.Task)
        assert not any(map(importlib.util.find_spec, ["scipy", "pandas", "pydantic"]))
        return replace(lloyd.fit(X, task), extra={"minor": np.int64(np.__version__.split(".")[1])})
"""


@pytest.fixture(autouse=True)
def _use_temporary_cache(monkeypatch, tmp_path_factory):
    cache_directory = tmp_path_factory.getbasetemp() / "environment-cache"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache_directory / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory))
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "0")


@given(numpy_strategies.arrays(numpy_strategies.floating_dtypes(), (2, 3)))
def test_message_names_no_numpy_module(array):
    content = serialize_message(ValueReply([array.T, array[0, 0], Path("a")]))
    texts = [text for _, text, _ in pickletools.genops(content) if isinstance(text, str)]
    assert not [text for text in texts if text.startswith(("numpy", "pathlib"))]
    copied_array, copied_scalar, path = pickle.loads(content).value
    np.testing.assert_array_equal(copied_array, array.T, strict=True)
    np.testing.assert_array_equal(copied_scalar, array[0, 0], strict=True)
    assert copied_array.flags.writeable
    assert path == Path("a")


@pytest.mark.slow
def test_environment_with_numpy_alone(write_file, run_cli, read_results):
    write_file("mine.py", BACKEND_SOURCE)
    requirements = f"requirements: [numpy=={OTHER_NUMPY_VERSION}]"
    write_file("conf/backend/pinned.yaml", f"target: mine.fit\n{requirements}")
    backend = find_backend("pinned")
    interpreter = find_interpreter(backend, Path.cwd())
    interrupted_file = write_file(interpreter.with_name("interrupted"), "")
    assert needs_build(backend, Path.cwd())
    with ThreadPoolExecutor(2) as thread_pool:
        list(thread_pool.map(build_environment, [backend] * 2, [Path.cwd()] * 2))
    assert not interrupted_file.exists()

    write_file("conf/backend/other.yaml", f"target: mine.fit\npython: {interpreter}\nlloyd: true")
    result = run_cli("backends=[numpy,pinned,other]", *SWEEP)
    assert "Installing" not in result.stderr
    results = read_results("out").set_index("backend")
    for name in ("pinned", "other"):
        np.testing.assert_allclose(results.inertia[name], results.inertia["numpy"], rtol=1e-12)
        assert set(results["extra.minor"][name]) == {int(OTHER_NUMPY_VERSION.split(".")[1])}
    manifest = json.loads(Path("out/sweep.json").read_text())
    versions = [backend["environment"]["numpy"] for backend in manifest["backends"]]
    assert versions == [np.__version__, OTHER_NUMPY_VERSION, OTHER_NUMPY_VERSION]
    assert manifest["environment"]["numpy"] == np.__version__
    assert OTHER_NUMPY_VERSION in Path("out/report.html").read_text()
    assert "25 pass" in run_cli("verify", "backends=other").stdout
    # The speed gate calls these modules in the backend's process.
    with closing(SupervisedProcess({}, interpreter=interpreter)) as process:
        process.call(exec, "from kbench.gate.speed import import_hooks, variants")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("python: missing/python", "missing/python does not exist"),
        ("python: empty", "NumPy is not installed"),
        ("python: 'false'", "exited with status 1"),
        ("requirements: ['numpy>=2', 'numpy<2']", "requirements cannot be installed"),
    ],
)
def test_unusable_environment_is_refused(line, message, write_file, run_cli):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "empty"], check=True)
    write_file("conf/backend/mine.yaml", f"target: kbench.implementations.lloyd.fit\n{line}")
    assert message in run_cli("backends=mine", *SWEEP, status=2).stderr
    assert not Path("out/results.csv").exists()


@pytest.mark.parametrize("requirement", ["-e .", "./conf", "requirements.txt"])
def test_requirement_that_could_go_stale_is_refused(requirement, write_file):
    write_file("conf/backend/mine.yaml", f"target: a.b\nrequirements: ['{requirement}']")
    with pytest.raises(InputError, match=requirement):
        find_backend("mine")


def test_changed_wheel_gets_another_environment(write_file):
    write_file("conf/backend/mine.yaml", "target: a.b\nrequirements: [dist/a.whl]")
    interpreters = set()
    for content in ("old", "new", "new"):
        write_file("dist/a.whl", content)
        interpreters.add(find_interpreter(find_backend("mine"), Path.cwd()))
    assert len(interpreters) == 2
