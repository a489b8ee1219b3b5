"""Compare k-means implementations fairly, track the results, and gate CI on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kbench.contract import Fit, Task, Unsupported
    from kbench.estimator import KMeans
    from kbench.sweep import run

__all__ = ["Fit", "KMeans", "Task", "Unsupported", "run"]

# Imported on first use, so that `kbench --help` does not wait for NumPy or scikit-learn.
_MODULES_BY_NAME = {
    "Fit": "contract",
    "KMeans": "estimator",
    "Task": "contract",
    "Unsupported": "contract",
    "run": "sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'kbench' has no attribute {name!r}")
    module = import_module(f"kbench.{_MODULES_BY_NAME[name]}")
    return getattr(module, name)
