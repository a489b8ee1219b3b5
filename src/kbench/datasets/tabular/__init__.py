"""Converts a table of named columns to a dataset."""
