import re
import shutil
import subprocess
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kbench.gate.reporters import render_junit, render_markdown
from kbench.gate.result import CaseVerdict, GateResult, Severity
from kbench.gate.trials import CaseId

DOCS_PATH = Path(__file__).parents[2] / "docs" / "gate.md"


def create_verdict(backend_name, severity, regression_size=0.0, reason=""):
    case_id = CaseId("d", backend_name, 2, "random", 1, 1)
    return CaseVerdict("quality", case_id, severity, "v", reason, regression_size=regression_size)


def test_rows_are_sorted_and_only_unchanged_rows_are_omitted():
    verdicts = [create_verdict(f"same{index}", Severity.SAME) for index in range(100)]
    verdicts += [create_verdict(f"bad{index}", Severity.REGRESSION, index) for index in range(50)]
    result = GateResult({"quality": "x"}, verdicts)
    rows = re.findall(r"^\| V \| (\w+)", render_markdown(result), re.MULTILINE)
    assert rows == [f"bad{index}" for index in reversed(range(50))]
    assert "without 100 more" in render_markdown(result)
    assert ElementTree.fromstring(render_junit(result)).attrib["tests"] == "150"


@given(st.lists(st.sampled_from([*"|<>&*_`[]()\\!\n\x00\x1ba ", "<b>", "~~", "\ud800"])))
def test_user_text_is_escaped(fragments):
    text = "".join(fragments)
    result = GateResult(
        {"quality": text}, [create_verdict(text, Severity.REGRESSION, reason=text)], [text]
    )
    assert len(ElementTree.fromstring(render_junit(result)).findall(".//testcase")) == 2
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render_markdown(result))
    )
    children = chain.from_iterable(token.children or [] for token in tokens)
    assert {child.type for child in children} == {"text"}
    assert sum(token.type == "tr_open" for token in tokens) == 2


def test_empty_result_is_unmeasured():
    assert GateResult().exit_status == 3


@pytest.mark.slow
def test_documented_workflow_passes_actionlint(write_file, skip_missing_program):
    if not shutil.which("actionlint"):
        skip_missing_program("actionlint")
    (text,) = re.findall(
        r"```yaml[^\n]*workflows[^\n]*\n(.*?)```", DOCS_PATH.read_text(), re.DOTALL
    )
    process = subprocess.run(
        ["actionlint", write_file("gate.yml", text)], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
