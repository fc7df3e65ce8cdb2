"""A pytest plugin that puts our functions in place of NumPy's, for running NumPy's own tests."""

import numpy as np
import numpy.ma  # It rewrites the docstrings of the functions below, so it must see NumPy's.
import pytest

import numbaops as nbo

for name in nbo.__all__:
    # Numba itself needs NumPy's ufuncs to be what they are.
    if hasattr(np, name) and not isinstance(getattr(np, name), np.ufunc):
        setattr(np, name, getattr(nbo, name))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name == "test_unique_1d":
            reason = "of several complex NaNs we keep the first, and NumPy the one that sorts first"
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
        elif item.name == "test_dtype_reference_leaks":
            # It passes if an earlier test has made the same plans.
            item.add_marker(
                pytest.mark.xfail(reason="plans refer to dtypes", raises=AssertionError)
            )
        elif _counts_all_nan_warnings(item):
            reason = "we warn of all-NaN slices once per call, and NumPy once per slice"
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


def _counts_all_nan_warnings(item):
    """Whether a test has several such slices, in a dtype that isn't left to NumPy."""
    if "TestNanFunctions_Median::test_allnans" not in item.nodeid:
        return False
    # In older versions it loops over the axes itself.
    case = item.callspec.params if hasattr(item, "callspec") else {}
    return case.get("axis", 0) is not None and case.get("dtype") not in ("g", "G")
