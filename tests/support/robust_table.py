"""The table of robust statistics, with astropy in float64 as their oracle."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

import numbaops as nbo
from tests.support.op_table import is_inexact


def observed(shape, dtype="f8", seed=0):
    """Bell-shaped values with a long tail and some ties, and gaps and infinities if they can."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    x, chance = rng.normal(60, 3, shape), rng.random(shape)
    x = np.where(chance < 0.1, x + np.minimum(rng.exponential(15, shape), 50), x)
    x = np.where(chance > 0.9, np.round(x), x)
    if is_inexact(dtype):
        for share, odd in ((0.08, np.nan), (0.005, np.inf), (0.005, -np.inf)):
            x[rng.random(shape) < share] = odd
    return x.astype(dtype)


def _astropy():
    """The tests for the GPU import this module on machines that may lack astropy."""
    return pytest.importorskip("astropy.stats")


def _mad(x, axis=None, scale=1):
    found = _astropy().median_absolute_deviation(x, axis, ignore_nan=True)
    # astropy takes an infinity's distance from itself for a gap.
    return np.where(np.isinf(np.nanmedian(x, axis)), np.nan, scale * found)


def _clip(x, axis=None, **options):
    return _astropy().sigma_clip(x, axis=axis, **options).filled(np.nan)


def _stats(x, axis=None, **options):
    return _astropy().sigma_clipped_stats(x, axis=axis, **options)


@dataclass(frozen=True)
class Row:
    name: str
    oracle: Callable

    def __str__(self):
        return self.name

    @property
    def function(self):
        return getattr(nbo, self.name)

    def check(self, x, axis=None, place=np.asarray, **options):
        """Assert that each slice of `x`, held by `place`, gets the oracle's result."""
        before = x.tobytes()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN")
            got = self.function(place(x), axis, **options)
            got = np.array(
                [nbo.to_host(x) for x in got] if isinstance(got, tuple) else nbo.to_host(got)
            )
            warnings.simplefilter("ignore")
            want = np.array(self.oracle(x.astype("f8"), axis, **options))
        assert x.tobytes() == before
        dtype = x.dtype.newbyteorder("=") if is_inexact(x.dtype) else np.dtype("f8")
        assert (got.shape, got.dtype) == (want.shape, dtype)
        # In float64 the oracle's own sums are the less accurate.
        tolerance = max(float(ml_dtypes.finfo(dtype).eps) * 0.51, 1e-12)
        np.testing.assert_allclose(got.astype("f8"), want, tolerance)


MAD, CLIP, STATS = ROWS = [
    Row("nanmad", _mad),
    Row("sigma_clip", _clip),
    Row("sigma_clipped_stats", _stats),
]
TABLE = {row.name: row for row in ROWS}

# No bound falls on a value within rounding, as those of two values would at `sigma=1`.
OPTIONS = [
    {},
    {"sigma": 1.7, "maxiters": None},
    {"sigma": 2.1, "maxiters": 1},
    {"sigma_lower": 0.9, "sigma_upper": 4.3, "maxiters": 3},
    {"sigma_lower": 5.1, "sigma_upper": 0.4, "maxiters": None},
]

# By `READMITTING`, the first round clips the 0, and the second round's bounds take it in again.
READMITTED = np.array([0.0, 3, 3, 5, 6, 9, 9])
READMITTING = {"sigma": 1.5, "stdfunc": "mad_std"}
