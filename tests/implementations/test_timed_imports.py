"""An import that only some starts need would escape the warm-up, and be timed."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
import numpy as np
from kbench import Task
from kbench.implementations import lloyd

X = np.array([[0.0], [1.0], [10.0], [20.0]])
lloyd.fit(X, Task(2, np.array([[0.0], [15.0]]), max_iter=1))
modules = set(sys.modules)
lloyd.fit(X, Task(2, X[[0, 3]]))  # Row 2 is equally far from both centers.
print(sorted(set(sys.modules) - modules))
"""


@pytest.mark.slow
def test_tie_imports_no_module():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).strip() == "[]"
