"""Loads datasets. Each kind has a `DatasetSource`, which holds its settings and loads it."""
