"""The whole-array reductions inside users' own compiled functions."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import numbaops as nbo
from tests.support.op_table import LAYOUTS, ROWS, TABLE, sample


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


@pytest.mark.parametrize(
    ("dtype", "layout"), [("f4", "c"), ("i8", "every-other"), ("m8[s]", "fortran")]
)
@pytest.mark.slow
def test_medians_and_quantiles(dtype, layout):
    def all_of_them(a, q):
        medians = nbo.median(a), nbo.nanmedian(a)
        return *medians, nbo.quantile(a, q), nbo.nanpercentile(a, 100 * q)

    jitted = numba.njit(fastmath=True)(all_of_them)
    for gaps in (0, 0.2):
        x = LAYOUTS[layout](sample((40, 51), dtype, gaps=gaps))
        before = x.tobytes()
        np.testing.assert_array_equal(jitted(x, 0.3), all_of_them(x, 0.3))
        assert x.tobytes() == before
    assert np.isnan(jitted(x[:0], 0.3)).all()
    with pytest.raises(ValueError, match="range"):
        jitted(x, 1.5)


def test_quantiles_of_rows():
    @numba.njit
    def spreads(table):
        return [nbo.nanquantile(row, 1) - nbo.percentile(row[:1], 0) for row in table]

    assert spreads(np.array([[1, np.nan, 4], [2, 9, 3]])) == [3, 7]
    with pytest.raises(TypingError, match="one number for q"):
        numba.njit(lambda a: nbo.quantile(a, a))(np.ones(3))
