"""A pytest plugin that puts our functions in place of NumPy's, for running NumPy's own tests."""

import numpy as np
import numpy.ma  # It rewrites the docstrings of the functions below, so it must see NumPy's.

import numbaops as nbo
from numbaops._calls.routes import rules
from tests.plugins.known_differences import excuse, excuse_counted_warnings

# All are imported before any takes the place of the NumPy function that is its reference.
for name, function in [(name, getattr(nbo, name)) for name in nbo.__all__]:
    # Numba itself needs NumPy's ufuncs to be what they are.
    if hasattr(np, name) and not isinstance(getattr(np, name), np.ufunc):
        setattr(np, name, function)


def pytest_addoption(parser):
    parser.addoption("--open-routes", action="store_true", help="let small calls take their routes")


def pytest_configure(config):
    # These tests are small, so with the routes open they reach few of the kernels that have one.
    if not config.option.open_routes:
        rules.active.clear()


def pytest_collection_modifyitems(items):
    for item in items:
        excuse_counted_warnings(item)
        if item.name == "test_unique_1d":
            excuse(item, "of several complex NaNs we keep the first, and NumPy the least")
        elif item.name == "test_dtype_reference_leaks":
            # It passes if an earlier test has made the same plans.
            excuse(item, "plans refer to dtypes", strict=False)
