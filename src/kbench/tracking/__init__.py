"""Logs sweeps and checks to MLflow, and serves its dashboard."""
