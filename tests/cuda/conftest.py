import importlib

import pytest


@pytest.fixture
def small_device(monkeypatch):
    """Has small arrays planned as large ones are: in several parts, and with teams cut down."""

    def forget_plans():
        for name in ("reduce",):
            importlib.import_module(f"numbaops._cuda.{name}")._plan.cache_clear()

    monkeypatch.setattr("numbaops._cuda.teams.BUSY_THREADS", 1024)
    monkeypatch.setattr("numbaops._cuda.reduce.STEPS_PER_PART", 1)
    forget_plans()
    yield
    forget_plans()
