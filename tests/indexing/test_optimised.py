"""Each indexing kernel once, fully compiled and at a size that it takes by default."""

import numpy as np
from numpy.testing import assert_array_equal

from numbaops._cpu import interface as cpu


def test_large_input():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 1100))
    mask, indices = x > 0, rng.integers(-1000, 1000, 1500)
    assert_array_equal(cpu.get_masked(x, mask), x[mask])
    assert_array_equal(cpu.get_masked(x, mask[0], 1), x[:, mask[0]])
    assert_array_equal(cpu.get_indexed(x, indices), x[indices])
    assert_array_equal(cpu.nonzero(mask), mask.nonzero())
    assert_array_equal(cpu.set_masked(x.copy(), mask, 0), np.minimum(x, 0))
