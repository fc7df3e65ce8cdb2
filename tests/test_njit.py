"""The whole-array reductions inside users' own compiled functions."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import numbaops as nbo
from tests.table import LAYOUTS, ROWS, TABLE


def compiled(function, **options):
    return numba.njit(**options)(lambda a: function(a))


def check(row, x):
    got = compiled(row.function)(x)
    row.check(np.asarray(got).astype(row.expected(x)[1]), x)


@pytest.mark.parametrize("row", [r for r in ROWS if r.kind in ("reduction", "position")], ids=str)
def test_rows(row):
    check(row, row.sample((7, 45), "f8"))


@pytest.mark.parametrize(
    ("name", "dtype", "layout"),
    [
        ("argmax", "i2", "fortran"),
        ("nansum", "c8", "every-other"),
        ("nanmax", "M8[s]", "read-only"),
    ],
)
def test_dtypes_and_layouts(name, dtype, layout):
    check(TABLE[name], LAYOUTS[layout](TABLE[name].sample((3, 7, 45), dtype)))


def test_rows_and_columns_in_a_fastmath_kernel_keep_our_accuracy():
    @numba.njit(fastmath=True)
    def totals(table):
        return nbo.nansum(table[:, 0]), nbo.nansum(table[1])

    table = np.full((3_000_001, 2), 0.1, "f4")
    table[1, 0] = np.nan
    assert totals(table) == (300_000, np.float32(0.1))


def test_ddof():
    assert numba.njit(lambda a: nbo.nanvar(a, ddof=1))(np.array([1, np.nan, 3])) == 2


def test_errors():
    with pytest.raises(ValueError, match="without values"):
        compiled(nbo.nanargmax)(np.full(3, np.nan))
    with pytest.raises(ValueError, match="without values"):
        compiled(nbo.max)(np.empty(0))
    with pytest.raises(TypingError, match="no axis"):
        numba.njit(lambda a: nbo.sum(a, axis=0))(np.ones(3))
