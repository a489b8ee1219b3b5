"""Metrics that score a clustering."""
