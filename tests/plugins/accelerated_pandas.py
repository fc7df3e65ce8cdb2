"""The plugin `tests.plugins.diverted_calls`, for pandas' own tests."""

import pytest

from numbaops._calls.routes import rules
from numbaops.accel._pandas import groups
from tests.plugins.known_differences import excuse

pytest_plugins = ["tests.plugins.diverted_calls"]

groups.FEWEST_GROUPS = 0

EXCUSED = {}


@pytest.fixture(autouse=True, scope="session")
def kernels_only():
    """Its arrays are tiny, and would take the routes to NumPy."""
    with rules.closed():
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCUSED.get(item.originalname):
            excuse(item, reason, strict=False)
