"""Squared distances from float64 differences, which are accurate at any offset from the origin."""

from kbench.contract import Array

from .jit import jit_fastmath, jit_inline


@jit_inline
def subtract_strictly(a: float, b: float) -> float:
    """Return `a - b`, in a form that a `jit_fastmath` caller cannot reassociate."""
    return a - b


@jit_fastmath
def compute_squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += subtract_strictly(a[j], b[j]) ** 2
    return total


@jit_inline
def compute_sequential_distance(a: Array, b: Array) -> float:
    """Sum the squares in the order of SciPy's `cdist`, so that near-ties resolve as in `numpy`."""
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total
