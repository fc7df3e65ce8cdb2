"""The calls of `numpy.ma` reach us, and give what they give without us."""

import itertools

import numpy as np
import pytest

from numbaops.accel._masked import reductions
from tests.accel.differential import LAYOUTS, answered, noise, spoiled

pytestmark = pytest.mark.draft_kernels

LABELS = {"std": "var"}
NAMES = ["median", "sum", "mean", "var", "std", "min", "max"]


def masked(values, **options):
    """One slice along each axis is wholly masked, and one has a single value."""
    mask = np.random.default_rng(1).random(values.shape) < 0.3
    mask[0, :, :2] = mask[:, 1, 1] = mask[2, 2] = True
    mask[0, 5, 0] = False
    return np.ma.MaskedArray(values, mask, **options)


def comes(name, array, *args, **options):
    label = f"np.ma.{LABELS.get(name, name)}"
    tolerance = 0 if name in ("min", "max") else 1e-5
    return answered(lambda: getattr(np.ma, name)(array, *args, **options), label, tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_axes(name):
    array = masked(noise(), fill_value=-7, hard_mask=name != "median")
    for axis, keepdims in itertools.product([None, 0, 1, -1, (0, 2), (0, 1, 2)], [False, True]):
        assert comes(name, array, axis, keepdims=keepdims)
    assert comes(name, np.ma.MaskedArray(noise(), False), 1)
    assert comes(name, array[1, :, 0])
    comes(name, array[0, :, 1])
    assert not comes(name, array, 3)
    assert name == "median" or not comes(name, array, True)


@pytest.mark.parametrize("name", NAMES)
def test_dtypes_and_layouts(name):
    assert comes(name, masked(noise(dtype="f8")), 1)
    assert comes(name, masked(noise(dtype="i2")), 1) == (name != "sum")
    comes(name, masked(noise(dtype="i2")))
    comes(name, np.ma.MaskedArray(noise(dtype="i2")), 1)
    comes(name, np.ma.MaskedArray(noise()), 1)
    for layout in LAYOUTS.values():
        comes(name, masked(layout(noise())), 1)
        comes(name, masked(layout(noise())), (0, 1), keepdims=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 3e38, -0.0])
def test_special_values(name, special):
    values = spoiled(noise(), special)
    comes(name, masked(values), 1)
    assert comes(name, np.ma.masked_where(values != noise(), values), 1)


@pytest.mark.parametrize("name", ["mean", "var"])
def test_equal_values_whose_float32_sum_overflows_stay(name):
    assert not comes(name, masked(noise() * 0 - 1e38), 1)


def test_a_median_in_slabs(monkeypatch):
    monkeypatch.setattr(reductions, "_SLAB_SIZE", 250)
    for axis in 0, 1, -1:
        assert comes("median", masked(noise()), axis)


def test_median_with_a_hard_mask_stays():
    assert not comes("median", masked(noise(), hard_mask=True))


def test_ddof():
    assert comes("var", masked(noise()), 1, ddof=1)
    assert not comes("var", masked(noise()), 1, ddof=2)


def test_subclasses_stay():
    class Own(np.ma.MaskedArray):
        pass

    assert not comes("sum", masked(noise()).view(Own), 1)
    assert not comes("median", masked(noise()).view(Own), 1)
