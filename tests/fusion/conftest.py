import warnings

import pytest

from numbaops._fusion import calls, scopes


@pytest.fixture(autouse=True)
def every_size_is_fused(monkeypatch):
    monkeypatch.setattr(calls, "smallest_size", 1)
    monkeypatch.setattr(scopes, "smallest_size", 1)


@pytest.fixture
def default_filters():
    """Warnings aren't errors, as in most programs. An unexpected one still fails the test."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert not caught
