"""The plugin `tests.plugins.accelerated`, for xarray's own tests."""

import pytest

from numbaops._calls.routes import rules
from tests.plugins.known_differences import excuse

pytest_plugins = ["tests.plugins.accelerated"]

EXCUSED = {
    "test_multiple_groupers": "it wants the same bits from means in two layouts",
    "test_groupby_reduce_keep_attrs": "it wants the same bits from `mean` and `reduce(np.mean)`",
    "test_interpolate_dask": "it wants the same bits in memory as on dask, which stays with xarray",
}


@pytest.fixture(autouse=True, scope="session")
def kernels_only():
    """Its arrays are tiny, and would take the routes to NumPy."""
    with rules.closed():
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCUSED.get(item.originalname):
            excuse(item, reason, strict=False)
