"""The methods that exist for one kind of input, on which the general one trailed NumPy."""

import math
import warnings
from unittest import mock

import numpy as np
import pytest

import numbaops as nbo
from numbaops._core import plans
from numbaops._cpu.reductions import short_slices
from numbaops._cpu.simd import drivers
from numbaops._cpu.threads import pool

RNG = np.random.default_rng(16)


def planned(function, *arguments, **options):
    """The result of a call, and the driver and the number of lanes of its one job."""
    plans.forget()
    with mock.patch.object(pool, "header", wraps=pool.header) as header:
        result = function(*arguments, **options)
    ((_, _, driver, _, _, lanes),) = [job.args for job in header.call_args_list]
    return result, driver, lanes


@pytest.mark.parametrize("name", ["nansum", "argmax", "all"])
def test_shallow_slices_get_the_bits_of_the_general_driver(name):
    x = RNG.standard_normal((2, 3, 1100)).round(1)[..., :-9]
    x[x > 2] = np.nan
    for each in (x, x[:, :1]):
        got, driver, _ = planned(getattr(nbo, name), each, axis=1)
        assert driver is short_slices.across
        with mock.patch.object(short_slices, "suits", return_value=False):
            general, driver, _ = planned(getattr(nbo, name), each, axis=1)
        plans.forget()
        assert driver is drivers.across
        assert got.tobytes() == general.tobytes()
        np.testing.assert_allclose(got, getattr(np, name)(each, axis=1), atol=1e-14)


@pytest.mark.parametrize(("width", "lanes"), [(3, 1), (8, 4), (16, 16)])
def test_running_sums_down_a_narrow_table_leave_no_lane_empty(width, lanes):
    x = RNG.integers(-9, 9, (200, width))
    got, _, chosen = planned(nbo.cumsum, x, axis=0)
    assert chosen == lanes
    np.testing.assert_array_equal(got, np.cumsum(x, axis=0))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1e200, 1e200], [1, np.nan]], "overflow"),
        ([[1e200, 1e200], [np.inf, 2]], "overflow"),
        ([[np.inf, 2], [1, 1]], None),
        ([[np.inf, 0], [1, 1]], "invalid"),
    ],
)
def test_a_product_warns_only_of_what_it_made(rows, message):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        nbo.prod(rows, axis=1)
    assert [str(x.message).split()[0] for x in caught] == [message] * bool(message)


@pytest.mark.parametrize("size", [900, 70_000, 600_000])
def test_weighted_counts_are_rounded_once_at_any_thread_count(size, threads):
    codes = RNG.integers(0, 6, size) * 2
    weights = RNG.standard_normal(size) * 10.0 ** RNG.integers(0, 9, size)
    weights[np.flatnonzero(codes == 4)[3]] = np.nan
    want = [math.fsum(weights[codes == code]) for code in range(11)]
    for count in (1, 3):
        threads(count)
        np.testing.assert_array_equal(nbo.bincount(codes, weights), want)


def test_weighted_counts_survive_a_wrong_guess_and_huge_weights():
    codes, weights = np.zeros(70_000, int), np.ones(70_000)
    codes[1] = 5000
    assert nbo.bincount(codes, weights)[[0, -1]].tolist() == [69_999, 1]
    for size in (3, 70_000):
        codes[1] = -1
        with pytest.raises(ValueError, match="negative"):
            nbo.bincount(codes[:size], weights[:size])
    assert nbo.bincount([0, 0, 0], [1e308, 1e308, -1e308]).tolist() == [1e308]
