"""A pytest plugin that turns the accelerator on for every array, for other libraries' own tests."""

from types import FunctionType, MethodType

from _pytest._code import code

from numbaops import accel
from numbaops._cpu.compile import jit
from numbaops.accel._statements import originals
from tests.plugins.known_differences import excuse

# Their arrays are tiny, and have many dtypes and layouts.
jit.drafting = True
accel.install(min_size=0)

_raw_code = code.getrawcode


def _code_left_rewritten(test, *rest, **options):
    """pytest reads each test's code to learn its place, which would undo its rewriting."""
    function = test.__func__ if type(test) is MethodType else test
    if type(function) is FunctionType:
        return originals._CODE.__get__(function)
    return _raw_code(test, *rest, **options)


code.getrawcode = _code_left_rewritten

EXCUSED = {
    f"TestNonarrayArgs::test_{name}_with_mean_keyword_{case}": "it wants the same bits with `mean`"
    for name in ("std", "var")
    for case in ("keepdims_false", "where_nontrivial")
}
EXCUSED["test_standard_scaler_numerical_stability"] = "it wants a warning of NumPy's rounding"
EXCUSED["test_incremental_variance_numerical_stability"] = "it wants the error of NumPy's sum"
EXCUSED["test_mcd_increasing_det_warning"] = "it wants a constant column to have some variance"
EXCUSED["TestArrayInterface::test_scalar_interface"] = "it counts the references to float64's dtype"


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCUSED.get(item.nodeid.partition("::")[2].partition("[")[0]):
            excuse(item, reason, strict=False)
