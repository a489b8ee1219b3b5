"""Check kbench at the lowest dependency versions. `make test-lowest` builds the environment."""

import os
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent


def read_requirements() -> list[Requirement]:
    """Return the dependencies of kbench and of its extras that apply to this platform."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    requirements = [Requirement(line) for group in groups for line in group]
    return [
        requirement
        for requirement in requirements
        if requirement.marker is None or requirement.marker.evaluate()
    ]


def check_lower_bounds(requirements: list[Requirement]) -> None:
    """Exit unless each lower bound is the installed version, and so the tested one."""
    errors = []
    for requirement in requirements:
        bounds = [Version(spec.version) for spec in requirement.specifier if spec.operator == ">="]
        installed = Version(metadata.version(requirement.name))
        if bounds != [installed]:
            errors.append(f"{requirement}: the lowest version that installs is {installed}.")
    if errors:
        sys.exit("\n".join(["Correct these lower bounds in pyproject.toml:", *errors]))


def run_kbench(directory: str, *arguments: str) -> None:
    """Run the command in `directory`, and exit if it fails."""
    process = subprocess.run([sys.executable, "-m", "kbench", *arguments], cwd=directory)
    if process.returncode != 0:
        sys.exit(f"kbench {' '.join(arguments)} exited with status {process.returncode}.")


def check_tracked_sweep(directory: str) -> None:
    """Run the main sweep and read its runs back: a tracking error alone does not fail a sweep."""
    import mlflow

    run_kbench(directory, "+experiment=n_init_sweep")
    runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
    if {run.info.status for run in runs} != {"FINISHED"}:
        sys.exit("The sweep logged no MLflow run, or did not finish one.")
    if not any("inertia" in run.data.metrics for run in runs):
        sys.exit("The sweep logged no inertia curve to MLflow.")
    client = mlflow.MlflowClient()
    paths = {artifact.path for run in runs for artifact in client.list_artifacts(run.info.run_id)}
    if not {"report.html", "results.csv"} <= paths:
        sys.exit(f"MLflow lacks report.html or results.csv. It has {sorted(paths)}.")


def main() -> None:
    requirements = read_requirements()
    check_lower_bounds(requirements)
    backends = {path.stem for path in (ROOT / "conf/backend").glob("*.yaml")}
    if not any(requirement.name == "scikit-learn-intelex" for requirement in requirements):
        backends -= {"sklearnex", "superkmeans"}  # They have the same platform marker.
    with tempfile.TemporaryDirectory() as directory:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        # Two versions of Numba would overwrite each other's cache files in the source tree.
        os.environ["NUMBA_CACHE_DIR"] = str(Path(sys.prefix, "numba-cache"))
        check_tracked_sweep(directory)
        # The first fit of `fast` compiles, which can exceed the default timeout on a busy machine.
        run_kbench(directory, "verify", f"backends=[{','.join(sorted(backends))}]", "timeout=600")
        # Under a budget, the seeding uses its Numba kernels.
        run_kbench(directory, "dataset=iris", "backends=[numpy]", "time_budget=0.2", "seeds=1")


if __name__ == "__main__":
    main()
