"""A pytest plugin that turns the accelerator on for every array, for other libraries' own tests."""

from numbaops import accel
from numbaops._cpu.compile import jit
from tests.plugins.known_differences import excuse

# Their arrays are tiny, and have many dtypes and layouts.
jit.drafting = True
accel.install(min_size=0)

EXCUSED = {
    f"TestNonarrayArgs::test_{name}_with_mean_keyword_{case}": "it wants the same bits with `mean`"
    for name in ("std", "var")
    for case in ("keepdims_false", "where_nontrivial")
}
EXCUSED["test_standard_scaler_numerical_stability"] = "it wants a warning of NumPy's rounding"


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCUSED.get(item.nodeid.partition("::")[2]):
            excuse(item, reason, strict=False)
