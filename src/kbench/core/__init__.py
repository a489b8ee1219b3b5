"""Numerical code that all comparisons share: distances, labels, inertia, restarts and threads."""
