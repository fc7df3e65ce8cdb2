"""The table of windows and fills: each function with a slow, obvious oracle, in long doubles."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import numbaops as nbo
from tests.support.op_table import is_inexact


def wide(x):
    x = np.asarray(x)
    if x.dtype.kind in "mM":
        return np.where(np.isnat(x), np.nan, x.astype("i8").astype("g"))
    return x.astype("G" if x.dtype.kind == "c" else "g")


_PAD_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


def windows_of(values, window, axis=-1, center=False, mode=None, x=None):
    """Each result's window along one more axis, with NaN for what is beyond the ends."""
    if x is not None:
        return _windows_by_time(
            np.moveaxis(values, axis, -1), window, center, x, axis % values.ndim
        )
    axes = np.atleast_1d(axis) % values.ndim
    sizes, modes = np.broadcast_to(window, axes.shape), np.broadcast_to(mode, axes.shape)
    for own, size, beyond in zip(axes, sizes, modes, strict=True):
        after, pads = (size - 1) // 2 * center, [(0, 0)] * values.ndim
        pads[own] = size - 1 - after, after
        how = {"mode": _PAD_MODES[beyond]} if beyond else {"constant_values": np.nan}
        values = np.pad(values, pads, **how)
    seen = sliding_window_view(values, sizes[np.argsort(axes)], tuple(np.sort(axes)))
    return seen.reshape(*seen.shape[: values.ndim], -1)


def _windows_by_time(rows, window, center, x, axis):
    """Shorter windows are padded at their start."""
    x = np.asarray(x) if np.ndim(x) == 1 else np.moveaxis(x, axis, -1)
    own, other = x[..., None], x[..., None, :]
    if x.dtype.kind == "f":
        ahead = window / 2 * center
        inside = (other > own - (window - ahead)) & (other <= own + ahead)
    else:
        twice = 2 * (other - own) - window * center
        inside = (twice > -2 * window) & (twice <= 0 * window)
    order = np.argsort(inside, kind="stable")[..., -inside.sum(-1).max() :]
    order = np.broadcast_to(order, rows.shape + order.shape[-1:])
    seen = np.take_along_axis(np.where(inside, rows[..., None, :], np.nan), order, -1)
    return np.moveaxis(seen, -2, axis)


def bursts(length, seed=0):
    """Integer times with ties, dense stretches and long pauses."""
    rng = np.random.default_rng(seed)
    pace = np.repeat(rng.choice([0.05, 1, 10], length // 60 + 1), 60)[:length]
    return np.cumsum(rng.poisson(pace) + 500 * (rng.random(length) < 0.004))


def _place(reduce):
    return lambda w: np.argmax((w == reduce(w, axis=-1, keepdims=True))[..., ::-1], axis=-1)


def _rank(w):
    last, count = w[..., -1:], (~np.isnan(w)).sum(-1)
    lead = (w < last).sum(-1) - (w > last).sum(-1)
    return np.where(np.isnan(last[..., 0]), np.nan, lead / np.maximum(count - 1, 1))


def _quantile(w, q=0.5, method="linear"):
    return nbo.nanquantile(w.astype("f8"), q, axis=-1, method=method)


def _centred(w):
    w = w - np.nanmax(w, axis=-1, keepdims=True)
    return w - np.nanmean(w, axis=-1, keepdims=True)


def _cov(a, b, ddof=1):
    count = (~np.isnan(a)).sum(-1)
    total = np.where(np.isnan(a), 0, _centred(a) * _centred(b)).sum(-1)
    return np.where(count > ddof, total / (count - ddof), np.nan)


def _var(w, ddof=0):
    return _cov(w, w, ddof)


def _corr(a, b):
    return _cov(a, b) / np.sqrt(_cov(a, a) * _cov(b, b))


def _skew(w):
    n, z = (~np.isnan(w)).sum(-1), _centred(w) / np.sqrt(_var(w, 1))[..., None]
    cubes = np.where(np.isnan(w), 0, z**3).sum(-1)
    return np.where(n > 2, n / np.longdouble((n - 1) * (n - 2)) * cubes, np.nan)


def _kurt(w):
    n, z = (~np.isnan(w)).sum(-1), _centred(w) / np.sqrt(_var(w, 1))[..., None]
    excess = n * (n + 1) * np.where(np.isnan(w), 0, z**4).sum(-1) - 3 * (n - 1) ** 3
    return np.where(n > 3, excess / ((n - 1) * (n - 2) * (n - 3)), np.nan)


def _last(reduce):
    return lambda w: reduce(w, axis=-1)


@dataclass(frozen=True)
class Row:
    name: str
    oracle: Callable
    # Units in the last place of a float64, relative to `scale` of the same arguments.
    ulps: float = 0
    scale: Callable | None = None
    options: dict = field(default_factory=dict)
    arrays: int = 1

    def __str__(self):
        return self.name

    @property
    def function(self):
        return getattr(nbo, self.name)

    def evaluate(self, oracle, arrays, window, min_count=None, axis=-1, center=False, **own):
        arrays = np.broadcast_arrays(*map(wide, arrays))
        gaps = np.isnan(arrays).any(axis=0)
        mode, x = own.pop("mode", None), own.pop("x", None)
        seen = [
            windows_of(np.where(gaps, np.nan, a), window, axis, center, mode, x) for a in arrays
        ]
        least = min_count or (seen[0].shape[-1] if x is None else 1) * (self.name != "move_count")
        return np.where((~np.isnan(seen[0])).sum(-1) < least, np.nan, oracle(*seen, **own))

    def dtype(self, *arrays):
        own = [x.dtype.newbyteorder("=") if is_inexact(x.dtype) else "f8" for x in arrays]
        return np.dtype("f8") if self.name == "move_count" else np.result_type(*own)

    def check(self, *arrays, run=None, **kwargs):
        """Assert that `run`, or else the function, gives the oracle's result. Return it."""
        before, kwargs = [x.tobytes() for x in arrays], self.options | kwargs
        got = (run or self.function)(*arrays, **kwargs)
        assert [x.tobytes() for x in arrays] == before
        assert got.dtype == self.dtype(*arrays)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            want = self.evaluate(self.oracle, arrays, **kwargs)
            scale = self.evaluate(self.scale, arrays, **kwargs) if self.scale else abs(want)
            assert got.shape == want.shape
            if got.dtype.kind in "mM":
                np.testing.assert_allclose(wide(got), want, rtol=0, atol=1)
                return got
            info = ml_dtypes.finfo(got.dtype if is_inexact(got.dtype) else "f8")
            rounded = wide(want.astype("c16" if want.dtype.kind == "c" else "f8").astype(got.dtype))
            allowed = float(info.eps) * abs(want) + self.ulps * 2.0**-52 * scale
            close = abs(wide(got) - want) <= allowed + float(info.smallest_subnormal)
            same = (wide(got) == rounded) | np.isnan(wide(got)) & np.isnan(want)
        wrong = ~(same | close & np.isfinite(rounded))
        assert not wrong.any(), (np.argwhere(wrong)[:3], got[wrong][:3], want[wrong][:3])
        return got


class Running(Row):
    """The oracle takes one slice."""

    def evaluate(self, oracle, arrays, axis=-1, **own):
        return np.apply_along_axis(oracle, axis, wide(arrays[0]), **own)


class Fill(Running):
    def dtype(self, a):
        return a.dtype.newbyteorder("=")


def _ffill(x, limit=None, n=None):
    places, limit = np.arange(x.size), n if limit is None else limit
    last = np.maximum.accumulate(np.where(np.isnan(x), 0, places))
    return np.where(places - last > (x.size if limit is None else limit), np.nan, x[last])


def _bfill(x, limit=None):
    return _ffill(x[::-1], limit)[::-1]


def _interpolate(values, x=None, max_gap=np.inf):
    x = np.arange(values.size, dtype="g") if x is None else wide(x)
    known = np.where(np.isnan(values), np.nan, x)
    width = _bfill(known) - _ffill(known)
    share = (x - _ffill(known)) / width
    line = _ffill(values) * (1 - share) + _bfill(values) * share
    return np.where(np.isnan(values), np.where(abs(width) <= wide(max_gap), line, np.nan), values)


def _exponential(statistic):
    """The oracle from `statistic(values, weights)`."""

    def oracle(x, alpha, min_weight=0, min_count=1, adjust=True):
        found = np.full(x.size, np.nan, "g")
        for end in range(x.size):
            places = np.flatnonzero(~np.isnan(x[: end + 1]))
            weights = np.longdouble(1 - alpha) ** (end - places)
            if not adjust and places.size:
                decays = np.longdouble(1 - alpha) ** np.diff(places)
                kept = np.cumprod(np.append(decays / (decays + alpha), 1)[::-1])[::-1]
                weights = np.append(1, alpha / (decays + alpha)) * kept
            if places.size >= min_count and alpha * weights.sum() >= min_weight:
                found[end] = statistic(x[places], weights)
        return found

    return oracle


def _weighted_var(x, w):
    """From all pairs, in which nothing cancels."""
    pairs = np.triu(np.outer(w, w), 1)
    return (pairs * np.subtract.outer(x, x) ** 2).sum() / (2 * pairs.sum())


def _of_sizes(oracle):
    return lambda values, **own: oracle(abs(values), **own)


def _summing(kind, name, oracle, ulps, **options):
    return kind(name, oracle, ulps, _of_sizes(oracle), options)


def _cov_scale(a, b, ddof=1):
    return np.sqrt(_cov(a, a, ddof) * _cov(b, b, ddof))


WINDOWS = [
    _summing(Row, "move_sum", _last(np.nansum), 16),
    _summing(Row, "move_mean", _last(np.nanmean), 16),
    Row("move_count", lambda w: (~np.isnan(w)).sum(-1)),
    Row("move_var", _var, 256),
    Row("move_std", lambda w, **own: np.sqrt(_var(w, **own)), 128),
    Row("move_cov", _cov, 256, _cov_scale, arrays=2),
    Row("move_corr", _corr, 256, lambda a, b: 1, arrays=2),
    Row("move_skew", _skew, 1024, lambda w: 1 + abs(_skew(w))),
    Row("move_kurt", _kurt, 2048, lambda w: 3 + abs(_kurt(w))),
    Row("move_min", _last(np.nanmin)),
    Row("move_max", _last(np.nanmax)),
    Row("move_argmin", _place(np.nanmin)),
    Row("move_argmax", _place(np.nanmax)),
    Row("move_median", _quantile),
    Row("move_quantile", _quantile, options={"q": 0.3}),
    Row("move_rank", _rank),
]
RUNNING = [
    Fill("ffill", _ffill),
    Fill("bfill", _bfill),
    Fill("push", _ffill),
    _summing(Fill, "interpolate", _interpolate, 4),
    _summing(Running, "move_exp_nansum", _exponential(np.dot), 32, alpha=0.2),
    _summing(
        Running, "move_exp_nanmean", _exponential(lambda x, w: x @ w / w.sum()), 32, alpha=0.2
    ),
    Running("move_exp_nanvar", _exponential(_weighted_var), 256, options={"alpha": 0.2}),
    Running(
        "move_exp_nanstd",
        _exponential(lambda x, w: np.sqrt(_weighted_var(x, w))),
        128,
        options={"alpha": 0.2},
    ),
]
TABLE = {row.name: row for row in WINDOWS + RUNNING}


def hostile(shape, dtype="f8", seed=0, wild=0.01):
    """Values far from zero with ties, flat stretches, gaps, and `wild` outliers and infinities."""
    rng = np.random.default_rng(seed)
    x = 1000 + rng.standard_normal(shape)
    x = np.where(rng.random(shape) < 0.3, np.round(x), x)
    flat = x.reshape(-1)
    for start in rng.integers(0, flat.size, flat.size // 200 + 1):
        flat[start : start + rng.integers(1, 40)] = rng.choice([np.nan, 1000.1])
    for value, share in [(1e17, wild), (-1e36, wild), (np.inf, wild / 3), (-np.inf, wild / 3)]:
        x[rng.random(shape) < share] = value
    x[rng.random(shape) < 0.15] = np.nan
    return x.astype(dtype)
