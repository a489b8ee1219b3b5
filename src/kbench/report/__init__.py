"""Presents the results of `analysis` as sentences, tables, figures and an HTML page."""
