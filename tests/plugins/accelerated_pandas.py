"""The plugin `tests.plugins.diverted_calls`, for pandas' own tests."""

import pytest

from numbaops._calls.routes import rules

pytest_plugins = ["tests.plugins.diverted_calls"]


@pytest.fixture(autouse=True, scope="session")
def kernels_only():
    """Its arrays are tiny, and would take the routes to NumPy."""
    with rules.closed():
        yield
