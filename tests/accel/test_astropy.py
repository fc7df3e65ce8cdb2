"""astropy's calls reach us, and give what they give without us."""

import itertools

import numpy as np
import pytest
from astropy import stats, units

from numbaops import accel
from numbaops.accel import _astropy
from tests.accel.differential import LAYOUTS, answered, noise, spoiled

pytestmark = pytest.mark.draft_kernels

SETTINGS = [
    {},
    {"sigma": 1.5, "maxiters": None},
    {"sigma_lower": 1.2, "sigma_upper": 4, "maxiters": 2, "cenfunc": "mean"},
    {"sigma": 2, "stdfunc": "mad_std", "maxiters": 1},
]


def with_gaps(dtype="f4"):
    values = spoiled(noise(dtype=dtype), np.nan)
    values[0, :, 0] = np.nan
    return values


def inputs():
    mask = np.random.default_rng(1).random(noise().shape) < 0.3
    yield from (layout(noise()) for layout in LAYOUTS.values())
    yield from (with_gaps(), noise(dtype="f8"), noise(dtype="u2"))
    yield from (np.ma.MaskedArray(x, mask, fill_value=9) for x in (with_gaps(), noise(dtype="u2")))
    yield np.ma.masked_invalid(with_gaps())


def clips(data, axis, **options):
    label = "astropy.sigma_clip" if axis is None else "astropy.SigmaClip"
    return answered(lambda: stats.sigma_clip(data.copy("K"), axis=axis, **options), label)


def summarizes(data, **options):
    label = "astropy.SigmaClip" if "axis" in options else "astropy.sigma_clipped_stats"
    return answered(lambda: stats.sigma_clipped_stats(data, **options), label, 1e-5)


@pytest.mark.parametrize("axis", [None, 1, (0, 1)])
def test_sigma_clip(axis):
    for options, masked in itertools.product(SETTINGS, [True, False]):
        assert clips(with_gaps(), axis, masked=masked, **options)
    for data, masked in itertools.product(inputs(), [True, False]):
        assert clips(data, axis, masked=masked)
    assert clips(with_gaps(), axis, copy=False)
    assert clips(noise() * units.m, axis, masked=False)
    assert clips(noise() * units.m, axis)
    assert clips(np.ma.masked_greater(spoiled(noise(), 1e30), 1e20), axis)


def test_a_clipper_is_reached_and_its_subclass_is_not():
    class Own(stats.SigmaClip):
        pass

    assert answered(lambda: stats.SigmaClip(2)(noise()), "astropy.sigma_clip")
    assert not answered(lambda: Own(2)(noise()), "astropy.sigma_clip")


@pytest.mark.parametrize("masked", [True, False])
def test_clipping_along_an_axis_copies_its_input(masked):
    data = noise()
    with accel.enabled(0):
        result = stats.sigma_clip(data, axis=1, masked=masked)
    assert not np.shares_memory(result, data)
    assert not getattr(result, "sharedmask", False)
    np.testing.assert_array_equal(data, noise())


@pytest.mark.parametrize("axis", [None, 1])
def test_clipping_that_stays(axis):
    assert not clips(noise(), axis, cenfunc=np.ma.max, masked=False, maxiters=1, sigma=1e3)
    assert not clips(noise(), axis, grow=1)
    assert not clips(noise(), axis, sigma=np.inf)
    assert not clips(spoiled(noise(dtype="f8"), 1e200), axis)
    clips(spoiled(noise(), np.inf), axis)
    clips(noise() * np.nan, axis)
    # Rounds that reject everything.
    assert not clips(noise((6, 20, 5)), axis, sigma=1e-4)
    assert not clips(noise() // 70, axis, cenfunc="mean", stdfunc="mad_std")


def test_sigma_clipped_stats():
    for options in SETTINGS:
        assert summarizes(with_gaps(), **options)
    for data in inputs():
        assert summarizes(data)
        assert summarizes(data, axis=1)
    assert summarizes(noise(), mask=noise() > 52)
    assert summarizes(with_gaps(), std_ddof=30)
    assert not summarizes(noise(), std_ddof=1000)
    assert not summarizes(noise(), mask=noise() > 0)
    assert not summarizes(noise() * np.nan)


@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_mad_std(axis):
    def comes(data, **options):
        return answered(lambda: stats.mad_std(data, axis, **options), "astropy.mad_std", 1e-5)

    assert comes(noise())
    assert comes(spoiled(noise(dtype="f8"), np.nan), ignore_nan=True)
    assert not comes(with_gaps())
    assert not comes(spoiled(noise(), np.inf))
    for data in inputs():
        comes(data, ignore_nan=True)


@pytest.mark.parametrize("name", ["min", "max", "sum", "mean", "median", "std", "var"])
def test_we_come_before_bottleneck(name):
    pytest.importorskip("bottleneck")
    assert "astropy.nanfunctions" in [target.label for target in _astropy.TARGETS]
    for axis in None, 1, (0, 1):
        statistic = getattr(stats.SigmaClippedStats(noise(dtype="f8"), axis=axis), name)
        assert answered(statistic, "astropy.nanfunctions", 1e-12)
