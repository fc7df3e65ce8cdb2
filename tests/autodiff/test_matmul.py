"""The matrix product of tensors and symbols, and its gradient where the data has gaps."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops.autograd import grad, gradcheck
from tests.autodiff.test_ops import check_forward, positive, pull_back


@pytest.mark.parametrize(
    "shapes",
    [
        [(3,), (3,)],
        [(2, 3), (3,)],
        [(3,), (3, 2)],
        [(2, 3), (3, 4)],
        [(2, 1, 2, 3), (4, 3, 2)],
        [(3,), (2, 3, 4)],
        [(2, 4, 3), (3,)],
        [(2, 0), (0, 3)],
    ],
    ids=str,
)
def test_matmul(shapes):
    a, b = (positive(*shape, seed=seed) for seed, shape in enumerate(shapes))
    check_forward(operator.matmul, a, b)
    assert gradcheck(operator.matmul, a, b)
    assert gradcheck(lambda b: a @ b, b)


def special(*shape):
    return arrays.arrays(float, shape, elements=st.sampled_from([0, 0, 1, -2, 3, inf, -inf, nan]))


@given(special(2, 3), special(3, 2), special(2, 2))
def test_matmul_skips_exactly_the_terms_with_zero_upstream(a, b, upstream):
    spread = upstream[:, None, :]
    with np.errstate(invalid="ignore"):
        of_a = np.where(spread == 0, 0, spread * b).sum(axis=2)
        of_b = np.where(spread == 0, 0, spread * a[:, :, None]).sum(axis=0)
    got = pull_back(operator.matmul, upstream, a, b)
    assert_array_equal(got[0], of_a)
    assert_array_equal(got[1], of_b)
    assert_array_equal(pull_back(lambda row: row @ b, upstream[0], a[0])[0], of_a[0])
    assert_array_equal(pull_back(lambda column: a @ column, upstream[:, 0], b[:, 0])[0], of_b[:, 0])


@pytest.mark.parametrize("gap", [nan, inf])
@pytest.mark.parametrize("reduce", [nbo.nansum, nbo.nanmean])
def test_gaps_give_the_gradient_of_the_complete_rows(reduce, gap):
    X, y, w = positive(40, 3), positive(40, seed=1), positive(3, seed=2)
    X[3, 1], X[7], X[9, 0], y[9], y[20] = nan, nan, gap, nan, nan
    complete = np.isfinite(X).all(axis=1) & np.isfinite(y)
    loss = grad(lambda w, X, y: reduce((X @ w - y) ** 2))
    assert_allclose(loss(w, X, y), loss(w, X[complete], y[complete]), rtol=1e-12)
    if reduce is nbo.nansum:
        X, y = X[complete], y[complete]
        assert_allclose(loss(w, X, y), 2 * X.T @ (X @ w - y))
