"""Supervised child processes and shared memory. Nothing here depends on k-means."""
