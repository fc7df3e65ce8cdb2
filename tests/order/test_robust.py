"""Each method behind the robust statistics on the CPU, slice by slice against astropy."""

import functools
import math
import runpy
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from examples import clipped_stack
from numbaops._core import plans
from numbaops._core.sorted_slice import NODE_BITS, SumTree
from numbaops._cpu.order.network import driver
from numbaops._cpu.order.robust import bucket_sums, dispatch, long_slice
from tests.support.robust_table import CLIP, MAD, OPTIONS, READMITTED, READMITTING, STATS, observed

quietly = pytest.mark.filterwarnings("ignore:All-NaN")


@pytest.fixture(params=["lanes", "lines", "buckets"])
def method(request, monkeypatch):
    """Has short columns go through each method. It gives how many to try."""
    if request.param != "lanes":
        monkeypatch.setattr(driver, "LONGEST", 0)
    if request.param == "buckets":
        monkeypatch.setattr(dispatch, "LONGEST_SORTED", 0)
        monkeypatch.setattr(bucket_sums, "_BUCKETS", 24)
    plans.forget()
    yield 4 if request.param == "buckets" else 70
    plans.forget()


def columns(values):
    """Enough copies of one slice to fill the lanes."""
    return np.tile(np.array(values, float)[:, None], 8)


@pytest.mark.parametrize("length", [1, 2, 3, 20, 45, 180])
def test_every_slice_is_astropys(method, length):
    x = observed((length, method), seed=length)
    MAD.check(x, 0, scale=1.5)
    for options in OPTIONS:
        CLIP.check(x, 0, **options)
        STATS.check(x, 0, **options)
        STATS.check(x, 0, cenfunc="mean", stdfunc="mad_std", **options)


@pytest.mark.parametrize("cenfunc", ["median", "mean"])
@pytest.mark.parametrize("stdfunc", ["std", "mad_std"])
def test_every_centre_and_spread(cenfunc, stdfunc):
    for options in OPTIONS:
        for axis in (1, None):
            for row in (CLIP, STATS):
                row.check(observed((12, 700)), axis, cenfunc=cenfunc, stdfunc=stdfunc, **options)


def test_the_last_bounds_readmit_values_except_in_the_statistics_of_a_whole_array():
    assert_array_equal(nbo.sigma_clip(READMITTED, **READMITTING), READMITTED)
    assert nbo.sigma_clipped_stats(READMITTED, 0, **READMITTING).mean == 5
    assert nbo.sigma_clipped_stats(READMITTED, **READMITTING).mean == 35 / 6
    for axis in (0, None):
        CLIP.check(READMITTED, axis, **READMITTING)
        STATS.check(READMITTED, axis, **READMITTING)


@quietly
@pytest.mark.parametrize(
    ("values", "mad", "stats"),
    [
        ([nan, nan, nan], nan, (nan, nan, nan)),
        ([0.1, 0.1, 0.1], 0, (0.1, 0.1, 0)),
        ([-inf, 1, 3, nan], 2, (2, 2, 1)),
        ([-inf, 1, inf], inf, (1, 1, 0)),
        ([1, inf, inf], nan, (1, 1, 0)),
        ([inf, -inf], nan, (nan, nan, nan)),
        ([-1.7e308, 1.7e308], 1.7e308, (0, 0, 1.7e308)),
        ([-1.5e308, -1.5e308, 1.5e308, 1.5e308, 1.5e308], 0, (3e307, 1.5e308, 0.96**0.5 * 1.5e308)),
        ([1e-300, 3e-300], 1e-300, (2e-300, 2e-300, 1e-300)),
        ([1e-300, 3e-300] * 10 + [1e300], 2e-300, (2e-300, 2e-300, 1e-300)),
    ],
)
def test_gaps_infinities_and_the_ends_of_the_range(method, values, mad, stats):
    assert_allclose(nbo.nanmad(columns(values), 0), mad, rtol=1e-15)
    assert_allclose(np.transpose(nbo.sigma_clipped_stats(columns(values), 0))[0], stats, rtol=1e-15)


def test_slices_with_too_little(method):
    x = columns([1, 3, nan])
    x[:, 5] = nan
    for function in (nbo.nanmad, nbo.sigma_clipped_stats):
        with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
            function(x, 0)
        assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(nbo.sigma_clip(x, 0), x)
    assert_array_equal(nbo.nanmad(x, 0, min_count=2), x[0])
    assert np.isnan(nbo.nanmad(x, 0, min_count=3)).all()
    assert np.isnan(nbo.sigma_clip(x, 0, sigma=0.5)).all()


def test_an_infinite_reach_clips_nothing_on_its_side():
    x = np.array([-90.0, 1, 1, 1, 90])
    assert_array_equal(nbo.sigma_clip(x, sigma_lower=inf, stdfunc="mad_std"), [-90, 1, 1, 1, nan])


def test_a_count_that_lies_on_a_bound_is_kept(method):
    x = columns([1] * 11 + [2] * 4 + [3, 4, 4])
    assert (np.median(x), np.var(x[:, 0])) == (1, pytest.approx(1))
    assert_array_equal(nbo.sigma_clip(x, 0), x)


def test_accuracy_far_from_zero(method):
    x = 1e15 + np.random.default_rng(0).integers(0, 400, 150) / 8
    exact = [Fraction(value) for value in x]
    mean = sum(exact) / len(x)
    got = nbo.sigma_clipped_stats(columns(x), 0)
    assert got.mean[0] == float(mean)
    assert_allclose(got.std, math.sqrt(sum((v - mean) ** 2 for v in exact) / len(x)), rtol=1e-15)


@pytest.mark.parametrize(("dtype", "base"), [("i8", -17 * 10**17), ("u8", 10**19)])
def test_large_integers_are_subtracted_before_they_round(dtype, base):
    small = np.array([[1, 2, 3, 2, 1, 3, 90], [5, 9, 5, 7, 9, 7, 7]], dtype)
    x, how = small + np.array([[base], [0]], dtype), {"axis": 1, "stdfunc": "mad_std"}
    assert_array_equal(nbo.nanmad(x, 1), [1, 2])
    mean, median, std = nbo.sigma_clipped_stats(x, **how)
    assert_array_equal([mean, median], [[float(base + 2), 7]] * 2)
    assert_allclose(std, [small[0, :-1].std(), small[1].std()], rtol=1e-15)
    assert_array_equal(nbo.sigma_clip(x, **how), np.where(small == 90, nan, x))


PATTERNS = {
    "bell": observed,
    "sorted": lambda n: np.sort(observed(n)),
    "constant": np.ones,
    "few values": lambda n: np.round(observed(n)),
    "around zero": lambda n: observed(n) - 59,
    "many decades": lambda n: np.random.default_rng(0).lognormal(0, 20, n),
    "mostly gaps": lambda n: np.where(np.arange(n) % 9999, nan, observed(n)),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_long_slices(pattern, monkeypatch):
    monkeypatch.setattr(dispatch, "LONGEST_SORTED", 1000)
    x = PATTERNS[pattern](70_000)
    MAD.check(x)
    CLIP.check(x, stdfunc="mad_std")
    STATS.check(x, sigma=2.2, maxiters=None)


def test_a_long_slice_is_read_twice_whatever_the_rounds(monkeypatch):
    passes, gather = [], bucket_sums.BucketSums.gather
    monkeypatch.setattr(bucket_sums.BucketSums, "gather", lambda *x: passes.append(1) or gather(*x))
    STATS.check(observed(600_000), maxiters=None)
    assert len(passes) == 1


def test_a_round_reads_a_few_values_however_long_the_slice():
    class Counting(SumTree):
        reads, nodes = 0, np.full(SumTree.words(70_000), nan)
        load, store = nodes.__getitem__, nodes.__setitem__

        def at(self, place):
            self.reads += 1
            return x[place]

    x = np.sort(np.random.default_rng(0).lognormal(0, 3, 70_000))
    tree = Counting(np.int64(x.size))
    for shift in np.arange(NODE_BITS, 17, NODE_BITS):
        for number in np.arange(x.size >> shift):
            tree.add_up(shift, number)
    for first, last in np.array([(0, 70_000), (1, 69_999), (4095, 8193), (17, 30), (5, 5)]):
        tree.reads, deviations = 0, x[first:last] - x[first]
        want = math.fsum(deviations), math.fsum(deviations**2)
        assert_allclose(tree.sums(first, last, x[first], 1.0), want, rtol=1e-14)
        assert tree.reads < 400


def test_clipping_that_takes_a_round_for_every_few_values(monkeypatch):
    """An even spread reaches 1.73205 deviations each way, so each round drops only its ends."""
    rounds, within = [], long_slice._BucketedSlice.within
    monkeypatch.setattr(
        long_slice._BucketedSlice, "within", lambda *x: rounds.append(1) or within(*x)
    )
    monkeypatch.setattr(dispatch, "LONGEST_SORTED", 1000)
    size, sigma = 400_000, 1.732
    kept, count = size, 0
    while (left := 2 * math.floor(sigma * math.sqrt((kept**2 - 1) / 12) + 0.5)) < kept:
        kept, count = left, count + 1
    got = nbo.sigma_clipped_stats(np.arange(size, dtype=float), sigma=sigma, maxiters=None)
    assert_allclose(got, [(size - 1) / 2, (size - 1) / 2, math.sqrt((kept**2 - 1) / 12)], 1e-14)
    assert 0 < len(rounds) < 300 < 30_000 < count


@pytest.mark.parametrize("shape", [(20, 50_000), (1000, 1000), (1_000_000, 1)], ids=str)
def test_the_same_bits_on_any_number_of_threads_in_little_memory(shape, threads):
    x, results = observed(shape), set()
    run = functools.partial(nbo.sigma_clipped_stats, x, 0)
    for count in (1, 3):
        threads(count)
        results.add(np.array(run()).tobytes())
    assert len(results) == 1
    tracemalloc.start()
    found = run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - 3 * found.mean.nbytes < x.nbytes / 4


def test_narrow_lanes():
    STATS.check(observed((21, 70), "f4"), 0, stdfunc="mad_std")
    MAD.check(observed((21, 70), "u2"), 0)


def test_example_beats_the_mean_and_the_median(capsys):
    runpy.run_path(clipped_stack.__file__, run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    mean, median, clipped, sky = (float(line.split()[-1]) for line in lines)
    assert clipped < 1.1 * clipped_stack.NOISE / 20**0.5 < median < mean / 100
    assert sky == clipped_stack.SKY
