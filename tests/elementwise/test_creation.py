import numpy as np
import pytest

import numbaops as nbo
from tests.support.op_table import LAYOUTS

pytestmark = pytest.mark.usefixtures("both_ways")

OPTIONS = [
    {},
    {"dtype": ">i4"},
    *({"order": order} for order in "CFA"),
    {"shape": 7},
    {"shape": (2, 0, 3)},
    {"device": "cpu"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("layout", ["c", "fortran", "rotated", "reversed"])
def test_new_arrays_are_numpys(layout, options):
    x = LAYOUTS[layout](np.zeros((3, 4, 5), "f4"))
    for name, extra in [("empty_like", ()), ("ones_like", ()), ("full_like", (2.5,))]:
        got, want = (getattr(library, name)(x, *extra, **options) for library in (nbo, np))
        assert (got.shape, got.strides, got.dtype) == (want.shape, want.strides, want.dtype)
        assert name == "empty_like" or np.array_equal(got, want)
        assert not np.shares_memory(got, x)


def test_empty_like_with_shape_and_order():
    assert nbo.empty_like(np.zeros(2, "i2"), shape=(3, 5), order="F").strides == (2, 6)


def test_empty_like_allocates_any_type_without_a_kernel():
    assert nbo.empty_like(["ab"]).dtype == "U2"
    assert type(nbo.empty_like(np.ma.zeros(2))) is np.ma.MaskedArray
    assert type(nbo.empty_like(np.ma.zeros(2), subok=False)) is np.ndarray


def test_full_like_broadcasts_an_array():
    x, row = np.zeros((700, 300), "f4"), np.arange(300)
    np.testing.assert_array_equal(nbo.full_like(x, row), np.full_like(x, row), strict=True)
