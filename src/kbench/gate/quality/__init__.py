"""The quality gate: compares trials with a baseline."""
