import pytest


@pytest.fixture
def _skip_report(monkeypatch):
    """Build no report or figures, which take most of a small in-process sweep's CPU time."""
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda sweep: {})
