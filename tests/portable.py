"""A short suite for any platform, which needs nothing but the package: `python -m tests.portable`.

Each family's answer is checked against plain NumPy, and must have the same bits on one thread, on
the pool, and with several callers at once. The digests of those bits can be compared between
machines.
"""

import hashlib
import platform
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import numbaops as nbo
from numbaops._calls.routes import rules

_rng = np.random.default_rng(0)
WIDE = 280 + 10 * _rng.random((60, 3000))
GAPPY = np.where(_rng.random(WIDE.shape) < 0.1, np.nan, WIDE).astype("f4")
HALVES = (WIDE - 285).astype("f2")
IDS = _rng.integers(2**62, size=5000)[_rng.integers(5000, size=WIDE.size)]
MONTHS = np.arange(60) % 12
WORDS = (IDS[:20_000] % 1000).astype("S4")


def twin(name, *arguments, **options):
    """Our call, and NumPy's on float64."""
    wide = [x.astype("f8") if np.asarray(x).dtype.char in "ef" else x for x in arguments]
    return (
        lambda: getattr(nbo, name)(*arguments, **options),
        lambda: getattr(np, name)(*wide, **options),
    )


def moving(function, x, window):
    padded = np.concatenate([np.full((window - 1, x.shape[1]), np.nan), x])
    return function(sliding_window_view(padded, window, 0), axis=-1)


def filled(x):
    rows = np.where(np.isnan(x), 0, np.arange(len(x))[:, None])
    return np.take_along_axis(x, np.maximum.accumulate(rows), 0)


def covariance(x, y):
    return ((x - x.mean(0)) * (y - y.mean(0))).sum(0) / (len(x) - 1)


def gradient():
    x = nbo.autograd.Tensor(WIDE, requires_grad=True)
    nbo.sum(x).backward()
    return x.grad


CASES = {
    "nansum": twin("nansum", GAPPY),
    "sum of halves": twin("sum", HALVES, 1),
    "nanstd": twin("nanstd", GAPPY, 0),
    "nanargmax": twin("nanargmax", GAPPY, 1),
    "cumsum": twin("cumsum", WIDE, 0),
    "signbit": twin("signbit", HALVES),
    "unique": twin("unique", IDS, return_inverse=True, return_counts=True),
    "unique of text": twin("unique", WORDS),
    "isin": twin("isin", IDS, IDS[:900]),
    "index_in": (lambda: IDS[nbo.index_in(IDS, IDS)], lambda: IDS),
    "nanmedian": twin("nanmedian", GAPPY, 0),
    "quantile": twin("quantile", WIDE, 0.3),
    "argsort": twin("argsort", WIDE.ravel(), stable=True),
    "histogram": twin("histogram", WIDE, 50, (280, 290)),
    "searchsorted": twin("searchsorted", np.sort(WIDE[0]), WIDE),
    "reduce_by": (
        lambda: nbo.reduce_by(WIDE, MONTHS, "mean", axis=0).values,
        lambda: WIDE.reshape(5, 12, -1).mean(0),
    ),
    "move_mean": (lambda: nbo.move_mean(WIDE, 7, axis=0), lambda: moving(np.mean, WIDE, 7)),
    "move_median": (lambda: nbo.move_median(WIDE, 5, axis=0), lambda: moving(np.median, WIDE, 5)),
    "ffill": (lambda: nbo.ffill(GAPPY, axis=0), lambda: filled(GAPPY)),
    "nancov": (
        lambda: nbo.nancov(WIDE, WIDE**2, axis=0, ddof=1),
        lambda: covariance(WIDE, WIDE**2),
    ),
    "nanmad": (
        lambda: nbo.nanmad(WIDE, axis=0),
        lambda: np.median(abs(WIDE - np.median(WIDE, 0)), 0),
    ),
    "gradient": (gradient, lambda: np.ones(WIDE.shape)),
}


def _arrays(result):
    return [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]


def _digest(call):
    with nbo.strict():
        arrays = _arrays(call())
    # Processors differ in the sign of the NaN that they make.
    plain = [np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x for x in arrays]
    return hashlib.sha256(b"".join(x.tobytes() for x in plain)).hexdigest()[:12]


def check(name):
    """The digest of a case, which this checks. It leaves the number of threads changed."""
    ours, reference = CASES[name]
    for got, want in zip(_arrays(ours()), _arrays(reference()), strict=True):
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=max(np.finfo(got.dtype).eps, 1e-11))
        else:
            np.testing.assert_array_equal(got, want)
    nbo.set_num_threads(1)
    alone = _digest(ours)
    nbo.set_num_threads(4)
    with ThreadPoolExecutor(4) as callers:
        assert {_digest(ours), *callers.map(_digest, [ours] * 12)} == {alone}
    return alone


def main():
    warnings.simplefilter("error")
    with rules.closed():
        for name in CASES:
            print(f"{name}: {check(name)}", flush=True)
    gil = "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off"
    where = f"{sys.platform} {platform.machine()}, Python {platform.python_version()}, GIL {gil}"
    print(f"{len(CASES)} cases passed on {where}", file=sys.stderr)


if __name__ == "__main__":
    main()
