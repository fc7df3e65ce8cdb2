"""Statistics of pairs, weights and `min_count` on a GPU."""

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd
from tests.support.exact_fits import check
from tests.support.op_table import sample

pytestmark = pytest.mark.cuda

X, Y, WEIGHTS = (sample((9, 2), "f4", seed, gaps=0.1) for seed in (1, 2, 3))


def test_each_way_of_gathering():
    check("nanlinregress", np.arange(9, dtype="f4")[:, None], Y, 0, place=nbo.to_device)
    check("nanstd", X.astype("f8") * 1e200, None, 0, abs(WEIGHTS), place=nbo.to_device)


def test_a_number_beside_an_array():
    assert nbo.to_host(nbo.nancov(np.float32(2), nbo.to_device(Y))) == 0


def test_the_gradient_of_a_later_result():
    x = nbo.to_device(np.float32([0, 1, 2, 3]))
    gradient = autograd.grad(lambda y: nbo.nanlinregress(x, y).intercept)
    got = gradient(nbo.to_device(np.float32([5, 1, 4, np.nan])))
    np.testing.assert_allclose(nbo.to_host(got), [5 / 6, 1 / 3, -1 / 6, 0], rtol=1e-6)


def test_min_count_of_a_median():
    got = nbo.nanmedian(nbo.to_device(np.float32([[1, np.nan], [2, 4]])), 1, min_count=2)
    np.testing.assert_array_equal(nbo.to_host(got), [np.nan, 3])
