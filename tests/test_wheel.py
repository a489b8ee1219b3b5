"""The wheel contains every file, and works outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE_PATHS = {
    "src/kbench": "kbench",
    "conf": "kbench/conf",
    "implementations": "kbench/implementations",
}


@pytest.mark.slow
def test_wheel_contains_all_files_and_runs(run_cli, read_results):
    for directory in PACKAGE_PATHS:
        shutil.copytree(
            ROOT / directory, f"copy/{directory}", ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "copy")
    expected_names = {
        f"{package}/{path.relative_to(f'copy/{directory}')}"
        for directory, package in PACKAGE_PATHS.items()
        for path in Path("copy", directory).rglob("*.*")
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('../dist')"
    subprocess.run([sys.executable, "-c", build], cwd="copy", check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert expected_names - set(wheel.namelist()) == set()
        wheel.extractall("site")

    Path("site/kbench/conf/experiment/only_here.yaml").write_text("dataset: wine")
    env = {"PYTHONPATH": str(Path("site").resolve())}
    arguments = ("+experiment=only_here", "seeds=1", "output_dir=out", "track=false")
    run_cli(*arguments, env=env, in_subprocess=True)
    assert read_results("out").status.tolist() == ["ok"] * 3
