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
