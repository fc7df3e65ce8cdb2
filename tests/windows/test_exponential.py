"""Exponential windows across long gaps, however a slice is cut into parts."""

import functools
import itertools

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

import numbaops as nbo
from numbaops._calls.windows.scans import ewm_scan
from numbaops._core.dtypes import FLOAT64
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.reducers.ewm import EwmVariance, ewm_mean
from tests.support.window_table import TABLE

pytestmark = pytest.mark.draft_kernels

# This gap decays by 2**-500, so two in a row go past the least decay that a state holds.
ALPHA, GAP = 1 - 2.0**-50, [nan] * 10
SERIES = [
    [1, 3, *GAP, *GAP, 9],
    [1e45, 2, 1, 3, *GAP, *GAP, 9, nan],
    [1, 3, *GAP, *GAP, 5, *GAP, *GAP, 9],
    [1e100, 3, *GAP, *GAP, 9, 2, 4],
    [1e100, *GAP, 9, 2],
    [1e-100, 3e-100, *GAP, 9e-100],
]
FOLDS = {"mean": ewm_mean, "std": functools.partial(EwmVariance, root=True)}


def in_three_parts(variant, fold, x, *inputs, settings):
    """The last result for every way to cut `x`, and to merge the parts. NumPy runs the fold."""
    fold = variant(fold)
    cuts = np.array([*itertools.combinations_with_replacement(range(x.size), 2)]).T
    numbers, parts = (np.arange(x.size)[:, None, None] >= cuts).sum(axis=1), []
    for part in range(3):
        state = fold.identity()
        for value, number in zip(x, numbers, strict=True):
            merged = fold.merge(state, fold.absorb(fold.start(), value, *inputs))
            state = tuple(map(functools.partial(np.where, number == part), merged, state))
        parts.append(state)
    wholes = functools.reduce(fold.merge, parts), fold.merge(parts[0], fold.merge(*parts[1:]))
    return [fold.results(whole, *settings)[0] for whole in wholes]


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("name", FOLDS)
def test_every_cut_of_a_series_with_long_gaps(name, adjust):
    row, make = TABLE[f"move_exp_nan{name}"], functools.partial(FOLDS[name], FLOAT64, FLOAT64)
    params = {"alpha": ALPHA, "min_weight": 0, "min_count": 0, "adjust": adjust}
    for x in map(np.array, SERIES):
        with np.errstate(all="ignore"):
            want = row.oracle(x.astype("g"), **params | {"min_count": 1})[-1]
            for variant in (lambda fold: fold, overflow_safe):
                scan = functools.partial(in_three_parts, variant)
                assert_allclose(ewm_scan(scan, make, x, params), want, rtol=1e-14)
        assert_allclose(row.function(x, **params)[-1], want, rtol=1e-14)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize(("gap", "size"), [(958, 1), (2000, 1), (2000, 1e-20), (900, 1e-40)])
def test_a_deviation_after_a_gap_has_all_the_earlier_values(gap, size, adjust):
    x = np.array([1, 3, *[nan] * gap, 9]) * size
    want = np.sqrt(68 / 3 if adjust else 25) * size
    assert_allclose(nbo.move_exp_nanstd(x, alpha=0.5, adjust=adjust)[-1], want, rtol=1e-15)
