"""Verifies that each revision runs its own code. Otherwise the same code would be timed twice."""

import json
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.execution.jobs import JobSpec
from kbench.gate.speed.git_checkout import Checkout, is_installed_file, run_git
from kbench.gate.speed.import_hooks import (
    CodeProvenance,
    get_program_provenance,
    get_provenance,
    install_audit_hook,
)
from kbench.gate.speed.revisions import Revision
from kbench.utils.system_info import find_distribution

_BUILD_HINT = "If it must be built, give the build command: --build 'make'."


def collect_provenance(
    revision: Revision, backend_name: str, spec: JobSpec
) -> CodeProvenance | str:
    """Fit a backend in a new process. Return the error message if it cannot be loaded."""
    if backend_name in revision.config_errors:
        return revision.config_errors[backend_name]
    backend = revision.backends[backend_name]
    audited_revision = revision.add_setup_step(install_audit_hook)
    with closing(audited_revision.create_worker(spec.threads)) as worker:
        try:
            backend_hash = worker.run_job(spec, backend).record.backend_hash
            with worker.acquire_process(backend) as process:
                if backend.command:
                    return process.call(get_program_provenance, backend_hash)
                return process.call(get_provenance, backend.target, backend_hash)
        except InputError as error:
            # The later sentences are hints, which apply only to the working tree.
            first_sentence = str(error).split(". ")[0]
            return first_sentence.rstrip(".") + "."


def find_provenance_error(
    checkout: Checkout,
    backend: BackendSpec,
    base: CodeProvenance | str,
    candidate: CodeProvenance,
    is_built: bool,
) -> str | None:
    """Return a cause and a hint, unless `base` is from the ref and `candidate` from the tree.

    `base` is an error message if the ref could not load `backend`. `is_built` tells whether
    `--build` was run in the ref's copy.
    """
    if isinstance(base, str):
        return _format_missing_backend_error(checkout.ref, base)
    candidate_files = _select_working_tree_files(checkout, candidate)
    is_user_module = candidate.module_file in candidate_files
    if is_user_module and not base.module_file.is_relative_to(checkout.copy_root):
        return _format_missing_backend_error(checkout.ref, f"it came from {base.module_file}.")
    leaked_files = _select_working_tree_files(checkout, base)
    if leaked_files:
        relative_path = leaked_files[0].relative_to(checkout.repository_root)
        return (
            f"the process for {checkout.ref} ran the working tree's {relative_path}. "
            "Import it by name or by a path relative to __file__, not by an absolute path."
        )
    is_builtin = backend.target.startswith("kbench.")
    is_installed = is_installed_file(candidate.module_file) or bool(backend.command)
    if not (is_user_module or is_builtin or is_installed):
        return (
            f"{candidate.module_file} is outside this repository, so {checkout.ref} has no version "
            "of it. Run kbench in the repository that contains it."
        )
    libraries = set(candidate.libraries)
    if is_builtin and is_installed:
        libraries.add("kbench")
    for library in sorted(libraries):
        if _is_installed_from_repository(checkout, library):
            return (
                f"both revisions import one installed copy of this repository's {library}. "
                "Install it with `pip install -e`, or add its directory to PYTHONPATH."
            )
    if is_built:
        return None
    return _find_missing_build_product(checkout, candidate_files)


def _format_missing_backend_error(ref: str, cause: str) -> str:
    return (
        f"{ref} lacks it: {cause} Choose a ref that has it (a shallow clone may need "
        f"`git fetch --unshallow`), or remove it from backends until it is merged. {_BUILD_HINT}"
    )


def _select_working_tree_files(checkout: Checkout, provenance: CodeProvenance) -> list[Path]:
    return sorted(filter(checkout.is_in_working_tree, provenance.executed_files))


def _is_installed_from_repository(checkout: Checkout, library: str) -> bool:
    """Return whether pip copied `library` from this repository, directly or through a wheel."""
    distribution = find_distribution(library)
    direct_url_json = distribution.read_text("direct_url.json") if distribution else None
    direct_url = json.loads(direct_url_json or "{}")
    if "dir_info" in direct_url:
        source_directory = unquote(urlsplit(direct_url["url"]).path)
        if checkout.is_in_working_tree(source_directory):
            return True
    pathspecs = [f":(glob){library}/__init__.py", f":(glob)**/src/{library}/__init__.py"]
    return bool(run_git(checkout.repository_root, "ls-files", "--", *pathspecs))


def _find_missing_build_product(checkout: Checkout, executed_files: list[Path]) -> str | None:
    """Without a build product the ref may fall back to slower code, and so hide a slowdown."""
    for path in executed_files:
        if not checkout.map_to_copy(path).exists() and _is_build_product(checkout, path):
            relative_path = path.relative_to(checkout.repository_root)
            return f"it runs {relative_path}, which {checkout.ref} lacks. {_BUILD_HINT}"
    return None


def _is_build_product(checkout: Checkout, path: Path) -> bool:
    """Return whether `path` is a native library, or a Python file that git ignores."""
    if path.suffix != ".py":
        return True
    options = ["--others", "--ignored", "--exclude-standard"]
    return bool(run_git(checkout.repository_root, "ls-files", *options, "--", f":(literal){path}"))
