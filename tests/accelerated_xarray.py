"""The plugin `tests.accelerated`, for xarray's own tests."""

import pytest

from numbaops._calls import routes
from tests.excuses import excuse

pytest_plugins = ["tests.accelerated"]

EXCUSED = {"test_multiple_groupers": "it wants the same bits from means in two layouts"}


@pytest.fixture(autouse=True, scope="session")
def kernels_only():
    """Its arrays are tiny, and would take the routes to NumPy."""
    with routes.closed():
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCUSED.get(item.originalname):
            excuse(item, reason, strict=False)
