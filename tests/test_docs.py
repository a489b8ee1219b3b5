"""Runs the examples in the manual.

The `bash` and `python` blocks of a page run in order, in one empty directory. A block with
`title="path"` is written to that file. Other blocks, such as `sh`, are not run.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kbench.config.schema import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK_PATTERN = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.M | re.S)
LINK_PATTERN = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
SHELL_SYNTAX_PATTERN = re.compile(r"[|&;<>$`*\\]")


def read_code_blocks(page):
    blocks = CODE_BLOCK_PATTERN.findall(page.read_text("utf-8"))
    return [
        (language, title, code)
        for language, title, code in blocks
        if title or language in ("bash", "python")
    ]


def run_program(command, code):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([*command, code], env=env, capture_output=True, text=True)
    assert result.returncode == 0, code + result.stdout + result.stderr


def run_shell_block(run_cli, code):
    """Run plain kbench commands in this process, and any other block in bash."""
    lines = code.strip().splitlines()
    if SHELL_SYNTAX_PATTERN.search(code) or not all(line.startswith("kbench ") for line in lines):
        run_program(["bash", "-ec"], code)
        return
    for line in lines:
        run_cli(*shlex.split(line, comments=True)[1:])


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(read_code_blocks, PAGES)), ids=lambda page: page.name)
def test_run_examples(page, run_cli, write_file):
    # A Python block may use the names of earlier ones, so consecutive blocks form one script.
    script = ""
    blocks = read_code_blocks(page)
    for index, (language, title, code) in enumerate(blocks):
        if title:
            write_file(title, code)
        elif language == "bash":
            run_shell_block(run_cli, code)
        else:
            script += code
            next_block_types = [block[:2] for block in blocks[index + 1 : index + 2]]
            if next_block_types != [("python", "")]:
                run_program([sys.executable, "-c"], script)


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("reports/findings/*.md"))], ids=lambda page: page.stem
)
def test_link_targets_exist(page):
    for target, anchor in LINK_PATTERN.findall(page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            anchors = {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
            assert anchor in anchors


def test_every_setting_is_documented():
    text = (ROOT / "docs/settings.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in text] == []
