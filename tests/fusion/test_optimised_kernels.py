"""The optimiser must change no bit, and remove no check."""

import numpy as np
import pytest

import numbaops as nbo
from tests.fusion.comparison import assert_unchanged_by_fuse, outcome

pytestmark = pytest.mark.usefixtures("default_filters")


def formula(a, b):
    return np.where(a > 0, np.log(a) * b + a, 0) + a // b


@pytest.mark.parametrize("lowest", [0.5, -1])
def test_elementwise(lowest):
    a, b = np.random.default_rng(0).uniform(lowest, 2, (2, 100_003)).astype(np.float32)
    _, warned = assert_unchanged_by_fuse(formula, a, b)
    assert len(warned) == (lowest < 0)


def test_reduction():
    def function(a, b):
        return nbo.nansum(a / b, axis=0)

    a, b = np.random.default_rng(0).random((2, 300, 301))
    a[5, 300] = b[5, 300] = 0
    assert outcome(nbo.fuse(function), a, b) == outcome(function, a, b)


def test_exp_of_float32_has_numpys_bits_over_its_whole_range():
    patterns = np.arange(0, 1 << 32, 4099, np.int64).astype(np.uint32).view(np.float32)
    values = np.append(patterns, np.linspace(-105, 90, 500_000, dtype=np.float32))
    assert_unchanged_by_fuse(lambda x: np.exp(x), values[~np.isnan(values)])
