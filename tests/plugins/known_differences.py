"""Those of NumPy's own tests that fail by a listed difference."""

import pytest


def excuse(item, reason, strict=True):
    failures = AssertionError, pytest.fail.Exception
    item.add_marker(pytest.mark.xfail(reason=reason, raises=failures, strict=strict))


def excuse_counted_warnings(item):
    """If the test has several all-NaN slices, in a dtype that isn't left to NumPy."""
    # In older versions it loops over the axes itself.
    case = item.callspec.params if hasattr(item, "callspec") else {}
    is_ours = case.get("axis", 0) is not None and case.get("dtype") not in ("g", "G")
    if "TestNanFunctions_Median::test_allnans" in item.nodeid and is_ours:
        excuse(item, "we warn of all-NaN slices once per call, and NumPy once per slice")
