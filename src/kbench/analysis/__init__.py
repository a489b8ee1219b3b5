"""Statistics over the results. This package returns numbers, never sentences."""
