import time
from types import SimpleNamespace

import pytest


@pytest.fixture
def an_hour_passes(monkeypatch):
    """For a failure that is remembered."""
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
    return lambda: monkeypatch.setattr("pytest_comfyjudge.models.failures.time", clock)
