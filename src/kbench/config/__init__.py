"""Converts overrides and YAML files to a validated `Config`. No other package imports Hydra."""
