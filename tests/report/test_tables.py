"""The files in tables/, and ranking.csv."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from kbench.report.content import ReportContent
from kbench.report.html import build_report
from kbench.report.table_export import format_table_csv, format_table_latex
from kbench.report.tables import ReportTable
from kbench.storage.output_directory import OutputDirectory
from kbench.sweep.publishing import write_outputs

NAMES = ["[a_b] 5% & $x^2$ #1", r"*\undefined{~}<|>`--" + '"', "é ą 数\nz"]


@pytest.mark.slow
def test_latex_tables_compile(create_sweep, skip_missing_program):
    if shutil.which("pdflatex") is None:
        skip_missing_program("pdflatex")
    files = build_report(
        ReportContent(create_sweep(backends=NAMES, datasets=NAMES[:2], figure_formats=["svg"]))
    )
    tables = [content.decode() for name, content in files.items() if name.endswith(".tex")]
    rows = [[chr(code)] for code in range(0x180)]
    tables.append(format_table_latex(ReportTable("all", "line\nbreak_", ["character"], rows)))
    assert len(tables) == 9
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    result = subprocess.run(command, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stdout.decode(errors="replace")
    assert rb"{[}a\_b] 5\% \& \$x" in files["tables/summary.tex"]


def test_csv_keeps_formulas_as_text():
    table = ReportTable("t", "", ["backend", "ARI"], [["=1+1", "-"], ["a,b", "-0.25"]])
    assert format_table_csv(table) == 'backend,ARI\r\n\'=1+1,\r\n"a,b",-0.25\r\n'


@pytest.mark.slow
def test_ranking_files_are_written_and_removed(create_sweep):
    def simulate_start(start):
        return {"inertia": 100 if start.backend == "b" else 150}

    with OutputDirectory(Path("out")) as directory:
        write_outputs(create_sweep(simulate_start, datasets="xy", figure_formats=[]), directory)
        ranking = pd.read_csv("out/ranking.csv")
        assert ranking.to_numpy().tolist() == [
            ["b", "k-means++", 1, 2, 1],
            ["a", "k-means++", 2, 0, 1.5],
        ]
        write_outputs(create_sweep(simulate_start, figure_formats=[]), directory)
    assert not list(Path("out").rglob("ranking.*"))
