"""The op table: every array-to-array function with its dtypes, its oracle and its tolerance.

Tests for each back end and mode cross these rows with their own ways of holding an array.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np

import numbaops as nbo

BF16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(code) for code in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
FLOATS = [np.dtype("f2"), BF16, np.dtype("f4"), np.dtype("f8")]
COMPLEX = [np.dtype("c8"), np.dtype("c16")]
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
SUMMABLE = [*NUMBERS, np.dtype("m8[s]")]
EVERY = [*SUMMABLE, np.dtype("M8[s]")]


def is_inexact(dtype):
    return dtype.kind in "fc" or dtype.type is BF16.type


@dataclass(frozen=True)
class Row:
    name: str
    # "reduction" takes any axes, "position" and "scan" take one, "elementwise" takes none.
    kind: str
    dtypes: list
    # Units in the last place of a float64 result, relative to the sum of what cancels in it.
    ulps: float = 0
    # For the functions that NumPy lacks.
    oracle: Callable | None = None

    def __str__(self):
        return self.name

    @property
    def function(self):
        return getattr(nbo, self.name)

    @property
    def reference(self):
        return self.oracle or getattr(np, self.name)

    def axes(self, ndim):
        """Keyword arguments for each way in which the function takes axes."""
        if self.kind == "elementwise":
            return [{}]
        several = [(0, ndim - 1), ()] if self.kind == "reduction" and ndim > 1 else []
        return [{"axis": axis} for axis in [None, *range(ndim), *several]]

    def sample(self, shape, dtype, seed=0):
        """Data that suits the function: with gaps if it minds them, near 1 if it multiplies."""
        gaps = 0.2 if "nan" in self.name or self.kind == "elementwise" else 0
        return sample(shape, dtype, seed, gaps, spread=0.01 if "prod" in self.name else None)

    def expected(self, x, **kwargs):
        """NumPy's result type, with values from a wider computation."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            is_bf16 = x.dtype.type is BF16.type
            natural = np.asarray(self.reference(x.astype("f2") if is_bf16 else x, **kwargs))
            dtype = BF16 if is_bf16 and natural.dtype == "f2" else natural.dtype.newbyteorder("=")
            if not (is_inexact(dtype) or is_bf16):
                return natural, dtype
            wide = x.astype("f4") if is_bf16 else x
            wide = wide.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)
            kwargs.pop("dtype", None)
            return np.asarray(self.reference(wide, **kwargs)), dtype

    def check(self, got, x, **kwargs):
        """Assert that the NumPy array or scalar `got` is the function's result on `x`."""
        want, dtype = self.expected(x, **kwargs)
        assert (got.shape, got.dtype) == (want.shape, dtype)
        if not is_inexact(dtype):
            np.testing.assert_array_equal(got, want)
            return
        info = ml_dtypes.finfo(dtype)
        got, want = np.asarray(got).astype("c16"), want.astype("c16")
        with np.errstate(over="ignore"):
            overflows = np.isinf(want.real.astype(info.dtype))
        np.testing.assert_array_equal(np.isinf(got.real), overflows)
        np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
        finite = np.isfinite(want) & ~overflows
        # Half floats accumulate in float32, and all others in float64.
        working = np.finfo("f4" if dtype.itemsize == 2 else "f8").eps
        cancelling = np.abs(want)
        if self.name.endswith(("sum", "mean")):
            sizes = np.abs(x.astype("c16"))
            cancelling = self.expected(sizes, **kwargs | {"dtype": None})[0].astype("f8")
        elif self.name in ("nanskew", "nankurtosis"):
            cancelling = cancelling + 3
        elif "cumprod" in self.name:
            cancelling = cancelling * np.sqrt(x.size)
        elif "prod" in self.name:
            cancelling = cancelling * np.sqrt(x.size / max(want.size, 1))
        allowed = float(info.eps) * np.abs(want) + self.ulps * working * np.abs(cancelling)
        error = np.abs(got[finite] - want[finite]) - float(info.smallest_subnormal)
        assert (error <= np.asarray(allowed)[finite]).all(), (got, want)


def sample(shape, dtype, seed=0, gaps=0.0, spread=None):
    """Seeded values of both signs, with ties and zeros, and a share `gaps` of NaN or NaT."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if is_inexact(dtype):
        parts = rng.standard_normal((2, *shape))
        x = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
        x = np.where(rng.random(shape) < 0.2, np.round(x), x)
        x = np.array(x if spread is None else np.sign(x.real + 2) * (1 + spread * x)).astype(dtype)
    elif dtype.kind == "b":
        x = np.array(rng.random(shape) < 0.5)
    else:
        bounds = np.iinfo("i4" if dtype.kind in "mM" else dtype)
        x = rng.integers(bounds.min, bounds.max, shape, bounds.dtype, endpoint=True)
        x = np.array(np.where(rng.random(shape) < 0.2, x % 3, x)).astype(dtype)
    if gaps and dtype.kind not in "biu":
        x[np.array(rng.random(shape) < gaps)] = "NaT" if dtype.kind in "mM" else np.nan
    return x


def _of_isnan(reduce):
    return lambda x, **kwargs: reduce(np.isnan(x), **kwargs)


def standardized(order, x, axis=None, **kwargs):
    """The skewness or excess kurtosis by its definition, in two passes."""
    floats = x * 1.0
    wide = floats.astype(np.longdouble)
    wide = wide - np.fmax.reduce(wide, axis, keepdims=True, initial=-np.inf)
    deviations = wide - np.nanmean(wide, axis, keepdims=True)
    second, higher = (np.nanmean(deviations**k, axis, **kwargs) for k in (2, order))
    return (higher / second ** (order / 2) - 3 * (order == 4)).astype(floats.dtype)


def _logsumexp(x, axis=None, **kwargs):
    return np.logaddexp.reduce(x * 1.0, axis, **kwargs)


def _accumulated(ufunc):
    return lambda x, axis=None: ufunc.accumulate(x.ravel() if axis is None else x, axis or 0)


def _run_lengths(x, axis=None):
    flags = np.moveaxis(x.ravel() if axis is None else x, axis or 0, 0).astype(bool)
    lengths = flags.astype(np.int64)
    for k in range(1, len(flags)):
        lengths[k] *= lengths[k - 1] + 1
    return np.moveaxis(lengths, 0, axis or 0)


def _twins(name, kind, dtypes, ulps=0):
    return [Row(name, kind, dtypes, ulps), Row(f"nan{name}", kind, dtypes, ulps)]


ROWS = [
    *_twins("sum", "reduction", SUMMABLE, ulps=4),
    *_twins("prod", "reduction", NUMBERS, ulps=8),
    *_twins("mean", "reduction", SUMMABLE, ulps=4),
    *_twins("var", "reduction", NUMBERS, ulps=256),
    *_twins("std", "reduction", NUMBERS, ulps=128),
    *_twins("min", "reduction", EVERY),
    *_twins("max", "reduction", EVERY),
    *_twins("argmin", "position", EVERY),
    *_twins("argmax", "position", EVERY),
    *_twins("cumsum", "scan", SUMMABLE, ulps=1),
    Row("any", "reduction", EVERY),
    Row("all", "reduction", EVERY),
    Row("count_nonzero", "reduction", EVERY),
    Row("nancount", "reduction", EVERY, oracle=lambda x, **kwargs: np.sum(~np.isnan(x), **kwargs)),
    Row("anynan", "reduction", EVERY, oracle=_of_isnan(np.any)),
    Row("allnan", "reduction", EVERY, oracle=_of_isnan(np.all)),
    Row("signbit", "elementwise", REALS),
    Row("isnan", "elementwise", EVERY),
    Row("isinf", "elementwise", EVERY),
    Row("isfinite", "elementwise", EVERY),
    Row("zeros_like", "elementwise", EVERY),
    Row("ones_like", "elementwise", EVERY),
    Row("nanskew", "reduction", REALS, 64, partial(standardized, 3)),
    Row("nankurtosis", "reduction", REALS, 64, partial(standardized, 4)),
    Row("logsumexp", "reduction", REALS, 4, _logsumexp),
    *_twins("cumprod", "scan", NUMBERS, ulps=2),
    Row("cummax", "scan", EVERY, oracle=_accumulated(np.maximum)),
    Row("cummin", "scan", EVERY, oracle=_accumulated(np.minimum)),
    Row("nancummax", "scan", EVERY, oracle=_accumulated(np.fmax)),
    Row("nancummin", "scan", EVERY, oracle=_accumulated(np.fmin)),
    Row("run_length", "scan", EVERY, oracle=_run_lengths),
]
TABLE = {row.name: row for row in ROWS}


def _unaligned(x):
    record = np.zeros(x.shape, [("pad", "u1"), ("value", x.dtype), ("rest", "u2")])
    record["value"] = x
    return record["value"]


def _spaced(step):
    def hold(x):
        wide = np.zeros((*x.shape[:-1], step * x.shape[-1]), x.dtype)
        wide[..., ::step] = x
        return wide[..., ::step]

    return hold


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


# Each holds the same values in another way.
LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "rotated": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "every-other": _spaced(2),
    "every-seventh": _spaced(7),
    "cropped": lambda x: np.pad(x, 1, "edge")[(slice(1, -1),) * x.ndim],
    "read-only": _read_only,
    "unaligned": _unaligned,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
}
