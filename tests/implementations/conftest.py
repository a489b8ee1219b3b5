import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture(scope="session")
def run_python():
    """Run source fragments in a new interpreter, assert that it succeeds, and return its stdout."""

    def run_python(*fragments, **environment):
        source = "\n".join(textwrap.dedent(fragment) for fragment in fragments)
        process = subprocess.run(
            [sys.executable, "-c", source],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_python
