"""The `fast` backend: Lloyd's algorithm in Numba, with exact results. See docs/fast.md."""

from .driver import fit

__all__ = ["fit"]
