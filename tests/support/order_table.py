"""The table of order statistics, with oracles that are slow, obvious and exact."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import numbaops as nbo
from tests.support.op_table import BF16, EVERY, REALS, SUMMABLE, is_inexact, sample

TIES = ["average", "min", "max", "dense", "ordinal"]


def comparable(x):
    """The same values in a type that NumPy can sort."""
    x = np.asarray(x)
    # It misses the NaNs of bfloat16, and its AVX-512 sort of float16 can misplace values.
    return x.astype("f4" if x.dtype.type in (BF16.type, np.float16) else x.dtype.newbyteorder("="))


@dataclass(frozen=True)
class Row:
    name: str
    dtypes: list
    # `q` or `kth`, by name.
    required: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    @property
    def function(self):
        return getattr(nbo, self.name)

    def __call__(self, x, **kwargs):
        return self.function(x, **self.required | kwargs)

    def sample(self, shape, dtype, seed=0):
        return sample(shape, dtype, seed, gaps=0.15)

    def axes(self, ndim):
        return [None, *range(ndim)]

    def check(self, got, x, **kwargs):
        """Assert that the NumPy array or scalar `got` is the function's result on `x`."""
        self._check(np.asarray(got), x, **self.required | kwargs)


class Quantiles(Row):
    def sample(self, shape, dtype, seed=0):
        return sample(shape, dtype, seed, gaps=0.15 if "nan" in self.name else 0)

    def axes(self, ndim):
        return [None, *range(ndim), (ndim - 1, 0), ()]

    def _check(self, got, x, axis=None, keepdims=False, **how):
        is_bf16, reference = x.dtype.type is BF16.type, getattr(np, self.name)
        dtype = np.asarray(reference(np.zeros(1, "f2" if is_bf16 else x.dtype), **how)).dtype
        dtype = BF16 if is_bf16 and dtype == "f2" else dtype.newbyteorder("=")
        q = np.asarray(how.get("q", 0.5)) / (100 if "percentile" in self.name else 1)
        kept = np.zeros(x.shape).sum(axis, keepdims=keepdims).shape
        assert (got.shape, got.dtype) == (q.shape + kept, dtype)
        axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
        rows = np.moveaxis(comparable(x), axes, range(-len(axes), 0)).reshape(math.prod(kept), -1)
        for row, results in zip(rows, got.reshape(q.size, -1).T, strict=True):
            values = np.sort(row[row == row])
            if not values.size or (values.size < row.size and "nan" not in self.name):
                assert np.isnan(results).all()
            elif dtype.kind in "mM":
                np.testing.assert_array_equal(results, np.ravel(reference(values, **how)))
            else:
                # Among 0, 1, 2 and so on, NumPy's quantile is the very position that it reads.
                ranks = np.arange(float(values.size))
                positions = np.quantile(ranks, q.ravel(), method=how.get("method", "linear"))
                for result, position in zip(results, positions, strict=True):
                    _check_rounded_once(result, values, Fraction(position))


def _check_rounded_once(got, values, position):
    if values.dtype.kind == "c":
        _check_rounded_once(got.real, values.real, position)
        return _check_rounded_once(got.imag, values.imag, position)
    low, high = values[math.floor(position)].item(), values[math.ceil(position)].item()
    if not is_inexact(got.dtype):
        assert got == low
    elif math.isinf(low) or math.isinf(high):
        np.testing.assert_equal(float(got), low + high)
    else:
        exact = Fraction(low) + (Fraction(high) - Fraction(low)) * (position % 1)
        if error := exact - Fraction(float(got)):
            beyond = np.nextafter(got, got.dtype.type(math.inf if error > 0 else -math.inf))
            # Working precision is finite, so a hair from the middle may go either way.
            assert error / (Fraction(float(beyond)) - Fraction(float(got))) < 0.500001, (got, exact)


class Sorts(Row):
    def _check(self, got, x, axis=-1, kth=None, descending=False):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        is_indirect = "arg" in self.name
        assert (got.shape, got.dtype) == (x.shape, np.intp if is_indirect else x.dtype)
        keys = comparable(x)
        if descending:
            keys = np.where(keys == keys, -_ranks(keys, axis, "dense"), np.nan)
        order = np.argsort(keys, axis, kind="stable")
        want = order if is_indirect else np.take_along_axis(x, order, axis)
        if kth is None:
            assert got.tobytes() == want.tobytes()
            return
        if is_indirect:
            np.testing.assert_array_equal(np.sort(got, axis), np.sort(order, axis))
            got = np.take_along_axis(x, got, axis)
        edges = np.unique(np.add.outer(np.ravel(kth) % x.shape[axis], [0, 1]))
        parts = [np.sort(part, axis) for part in np.split(comparable(got), edges, axis)]
        np.testing.assert_array_equal(np.concatenate(parts, axis), np.sort(keys, axis))


class Ranks(Row):
    def _check(self, got, x, axis=None, method="average"):
        x, axis = (comparable(x).ravel(), 0) if axis is None else (comparable(x), axis)
        want = np.where((x != x) & ("nan" in self.name), np.nan, _ranks(x, axis, method))
        np.testing.assert_array_equal(got, want, strict=True)


def _ranks(x, axis, method):
    def of_row(row):
        ordinal = np.argsort(np.argsort(row, kind="stable")) + 1
        ties = [ordinal[row == v] if v == v else [own] for v, own in zip(row, ordinal, strict=True)]
        low, high = np.array([[min(tie), max(tie)] for tie in ties], float).T
        dense = np.unique(low, return_inverse=True)[1] + 1.0
        found = (low + high) / 2, low, high, dense, ordinal * 1.0
        return found[TIES.index(method)]

    return np.apply_along_axis(of_row, axis, x)


# NumPy interpolates neither booleans nor complex numbers, and takes no mean of dates.
_INTERPOLATED = [*REALS[1:], *EVERY[-2:]]
ROWS = [
    Quantiles("median", SUMMABLE),
    Quantiles("nanmedian", SUMMABLE),
    Quantiles("quantile", _INTERPOLATED, {"q": 0.3}),
    Quantiles("nanquantile", _INTERPOLATED, {"q": [0.9, 0, 0.35, 1]}),
    Quantiles("percentile", _INTERPOLATED, {"q": [[10, 50, 99]]}),
    Quantiles("nanpercentile", _INTERPOLATED, {"q": 62.5}),
    Sorts("sort", EVERY),
    Sorts("argsort", EVERY),
    Sorts("partition", EVERY, {"kth": [-1, 2]}),
    Sorts("argpartition", EVERY, {"kth": 1}),
    Ranks("rankdata", EVERY),
    Ranks("nanrankdata", EVERY),
]
TABLE = {row.name: row for row in ROWS}
