"""The `refine` backend: a search for the lowest inertia around `fast`. See docs/refine.md."""

from .driver import fit

__all__ = ["fit"]
