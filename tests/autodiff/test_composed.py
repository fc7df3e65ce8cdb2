"""The ops that are made of others have NumPy's values, and gradients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from numbaops import graph
from numbaops.autograd import Tensor, grad, gradcheck

pytestmark = pytest.mark.draft_kernels

CUBE = np.random.default_rng(0).normal(size=(2, 3, 3))
norm = np.linalg.norm
CALLS = [
    lambda x: np.dot(x[0, 0], x[1, 1]),
    lambda x: x.dot(x[0]),
    lambda x: np.dot(x[0, 0], x),
    lambda x: np.dot(x, x),
    lambda x: np.dot(x[0, 0, 0], x),
    lambda x: np.diff(x, 2),
    lambda x: np.diff(x, axis=0),
    lambda x: np.diff(x, axis=1, prepend=x[0, 0, 0], append=x[:, :2]),
    lambda x: np.diff(x[:, :0], axis=1, prepend=1, append=x.sum()),
    lambda x: np.ravel(x.T),
    lambda x: x.ravel("F"),
    lambda x: x[:1, :, :1].squeeze(),
    lambda x: np.squeeze(x[:1, :1], axis=1).ravel(),
    norm,
    *[lambda x, p=p: norm(x, p, 1, keepdims=True) for p in (2, 1, 3, -1, np.inf, -np.inf)],
    *[lambda x, p=p: norm(x, p, (2, 0)) for p in ("fro", 1, -1, np.inf, 2, -2, "nuc")],
    lambda x: norm(x, 2, (0, 2), keepdims=True),
]


@pytest.mark.parametrize("call", CALLS)
def test_values_and_gradients(call):
    expected = np.asarray(call(CUBE))
    assert_allclose(call(Tensor(CUBE)).numpy(), expected, 1e-13, strict=True)
    symbol = call(graph.placeholder("x", CUBE.shape, float))
    assert symbol.shape == expected.shape
    assert_allclose(graph.run(symbol, {"x": CUBE}), expected, 1e-13)
    assert gradcheck(call, CUBE)


def test_a_graph_squeezes_beside_an_unknown_length():
    x = graph.placeholder("x", (None, 1), float)
    assert graph.run(x.squeeze(1), {"x": [[1], [2]]}).tolist() == [1, 2]


def test_other_dtypes_and_the_kink_of_a_norm():
    assert np.diff(Tensor([True, True, False])).numpy().tolist() == [False, True]
    assert norm(Tensor([3, 4])).item() == norm(Tensor([3j, 4])).item() == 5
    assert norm(Tensor([3, 0, 4]), 0).item() == 2
    assert norm(Tensor(np.ones(0)), np.inf).item() == 0
    assert not grad(norm)(np.zeros(3)).any()
    assert not grad(norm)(np.zeros((2, 2)), "nuc").any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (np.squeeze, "unknown length"),
        (lambda x: x.squeeze(1), "not equal to one"),
        (lambda x: np.diff(x, -1), "non-negative"),
        (lambda x: norm(x, 3), "Invalid norm order for matrices"),
        (lambda x: norm(x, "nuc", 0), "Invalid norm order 'nuc' for vectors"),
        (lambda x: x.ravel("K"), "'C' or 'F'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(graph.placeholder("x", (None, 3), float))
