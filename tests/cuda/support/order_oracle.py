"""Order statistics of device arrays, beside NumPy's answers slice by slice."""

import numpy as np

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, comparable
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import is_inexact


def check_sorted(x, axis, functions=(nbo.sort, nbo.argsort)):
    """Equal values must keep their order and their own bits."""
    order = np.argsort(comparable(x), axis, stable=True)
    values = np.take_along_axis(x.ravel() if axis is None else x, order, axis)
    for function in functions:
        assert_same_bits(function(hold(x), axis), values if function is nbo.sort else order)


def check_ranks(x, axis, method, function=nbo.nanrankdata):
    def ranks(row):
        ordinal, ordered = np.argsort(np.argsort(row, stable=True)) + 1, np.sort(row)
        low, high = ordered.searchsorted(row) + 1, ordered.searchsorted(row, "right")
        low, high = (np.where(np.isnan(row), ordinal, edge) for edge in (low, high))
        dense = np.unique(low).searchsorted(low) + 1
        found = {"ordinal": ordinal, "min": low, "max": high, "dense": dense}
        found["average"] = (low + high) / 2
        return np.where(np.isnan(row) & (function is nbo.nanrankdata), np.nan, found[method])

    want = np.apply_along_axis(ranks, axis or 0, comparable(x.ravel() if axis is None else x))
    np.testing.assert_array_equal(
        nbo.to_host(function(hold(x), axis, method=method)), want, strict=True
    )


def check_quantiles(x, axis, q=None, skip_nan=True, weights=None, **options):
    """Without `q`, the median. Floats are compared with a wider computation."""
    name, points = ("median", []) if q is None else ("quantile", [q])
    weighted = {} if weights is None else {"weights": hold(weights)}
    got = getattr(nbo, "nan" * skip_nan + name)(hold(x), *points, axis, **options, **weighted)
    got = nbo.to_host(got)

    def rows(array):
        axes = tuple(range(x.ndim)) if axis is None else np.atleast_1d(axis)
        moved = np.moveaxis(np.broadcast_to(array, x.shape), axes, range(-len(axes), 0))
        return moved.reshape(got.size // np.size(q), -1)

    def of_row(row, own):
        present = ~np.isnan(row)
        if not (present.any() if skip_nan else present.all()):
            return np.full(np.shape(q), "NaT" if row.dtype.kind in "mM" else np.nan, row.dtype)
        weighted = {} if weights is None else {"weights": own[present]}
        return getattr(np, name)(row[present], *points, **options, **weighted)

    wide = x if x.dtype.kind in "mM" else x.astype("c16" if x.dtype.kind == "c" else "f8")
    pairs = zip(rows(wide), rows(1 if weights is None else weights), strict=True)
    want = np.stack([of_row(*pair) for pair in pairs], -1).reshape(got.shape)
    if is_inexact(got.dtype):
        np.testing.assert_allclose(comparable(got), comparable(want.astype(got.dtype)), rtol=1e-14)
    else:
        np.testing.assert_array_equal(got, want)
