"""The files that tracking keeps on disk, and those that it uploads."""

import shutil
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_track_in_process")]

BACKEND_SOURCE = """
    import os

    from kbench.implementations import lloyd

    def fit(X, task):
        if os.environ.get("QUOTE_ROWS"):
            raise ValueError(X[:2].tolist())
        return lloyd.fit(X, task)
"""


def read_figures(suffix):
    return {path.stem: path.read_bytes() for path in Path("out/figures").glob(f"*{suffix}")}


def test_svg_figures_are_kept_and_redrawn(run_cli, run_sweep, copy_empty_store):
    copy_empty_store()
    run_sweep("out", "metrics=[nmi]", "track=false")
    run_cli("report", "out", "--svg")
    names = set(read_figures(".png"))
    assert "nmi" in names
    for command in ("report", "track"):
        run_cli(command, "out")
        assert set(read_figures(".svg")) == names
    assert {path.stem for path in Path("mlartifacts").rglob("*.svg")} == names

    run_sweep("out", "backends=[bbox]", "figure_formats=[png]", "track=false")
    assert set(read_figures(".svg")) == set(read_figures(".png")) == names - {"nmi"}
    assert b"bbox" in read_figures(".svg")["inertia"]


def test_check_withholds_error_messages(shared_store_uri, run_cli, write_file, monkeypatch):
    def read_uploads():
        paths = sorted(Path("mlartifacts").rglob("*.*"))
        assert [path.name for path in paths] == ["junit.xml", "summary.md"]
        texts = [path.read_text() for path in paths]
        shutil.rmtree("mlartifacts")
        return texts

    rows = [f"{7654321 + index % 7},{index**2}\n" for index in range(30)]
    write_file("points.csv", "a,b\n" + "".join(rows))
    write_file("quoting.py", BACKEND_SOURCE)
    settings = ["dataset=file", "dataset.path=points.csv", "k=2", "backends=[quoting.fit]"]
    run_cli("check", "--update", "seeds=2", *settings)
    monkeypatch.setenv("QUOTE_ROWS", "1")

    assert "7654321" in run_cli("check", status=1).stdout
    for text in read_uploads():
        assert "7654321" not in text
        assert "withheld" in text
    run_cli("check", "share_points=true", status=1)
    assert all("7654321" in text for text in read_uploads())
