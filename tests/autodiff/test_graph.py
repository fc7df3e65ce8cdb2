"""Static graphs: inference while they are built, running them, and their gradients."""

import tracemalloc

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops.autograd import Tensor, grad
from numbaops.graph import gradients, placeholder, run
from tests.reductions.test_gradients import DIFFERENTIABLE, MASK, SHAPE, data
from tests.support import order_table, robust_table, window_table
from tests.support.op_table import ROWS, TABLE

pytestmark = pytest.mark.draft_kernels

SETS = {
    "unique": lambda x: nbo.unique(x, True, True, True, axis=0, index_dtype="i4"),
    "unique_all": nbo.unique_all,
    "unique_counts": nbo.unique_counts,
    "unique_inverse": nbo.unique_inverse,
    "unique_values": lambda x: [nbo.unique_values(x)],
    "unique_consecutive": lambda x: nbo.unique_consecutive(x, True, True),
    "isin": lambda x: [nbo.isin(x, x[0]), nbo.isin([2.0, 7.0], x)],
    "index_in": lambda x: [nbo.index_in(x, x[0]), nbo.index_in((x, x), (x[1], x[::-1][1]))],
    "lexsort": lambda x: [nbo.lexsort(x), nbo.lexsort((x, -x), 0)],
    "bincount": lambda x: [nbo.bincount(nbo.argmax(x, 1), w, 3) for w in (None, x[:, 0])],
    "digitize": lambda x: [nbo.digitize(x, [1, 3]), nbo.digitize([[2, 5]], x[0])],
    "histogram": lambda x: [*nbo.histogram(x, 3, weights=x), *nbo.histogram(x, "auto")],
    "histogram2d": lambda x: nbo.histogram2d(x[:, 0], x[:, 1], (2, x[0, ::-1]), density=True),
    "searchsorted": lambda x: [nbo.searchsorted(x[0], x, "right", [1, 0])],
    "full_like": lambda x: [nbo.full_like(x, 7), nbo.full_like(x, x[0], shape=(4, 2))],
}


def check_inferred(symbol, value):
    assert symbol.dtype == value.dtype
    assert all(n in (m, None) for n, m in zip(symbol.shape, value.shape, strict=True))


def test_every_function_is_tested_here():
    others = {
        "FallbackError",
        "get_num_threads",
        "set_num_threads",
        "strict",
        "to_device",
        "to_host",
    }
    others |= {"Labels", "reduce_by", "scan_by", "fuse"}  # In tests/labels and tests/fusion.
    others |= {*window_table.TABLE}  # In test_window_arguments.
    others |= {"nancov", "nancorr", "nanlinregress"}  # In test_fits_back_ends.
    others |= {"nancovmatrix", "nancorrmatrix"}  # In test_matrices.
    functions = {name for name in nbo.__all__ if callable(getattr(nbo, name))}
    assert functions - others == {
        *TABLE,
        *order_table.TABLE,
        *robust_table.TABLE,
        *SETS,
        "empty_like",
    }


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_table(row):
    x = data(row.name)
    options = {"axis": 1} if row in DIFFERENTIABLE else {}
    result = row.function(placeholder("x", (None, 16), float), **options)
    value = run(result, {"x": x})
    check_inferred(result, value)
    row.check(value, x, **options)
    for dtype in row.dtypes:
        for options in row.axes(2):
            want, want_dtype = row.expected(np.zeros((2, 3), dtype), **options)
            result = row.function(placeholder("x", (2, 3), dtype), **options)
            assert (result.shape, result.dtype) == (want.shape, want_dtype)


@pytest.mark.parametrize("name", SETS)
def test_sets_and_fills(name):
    x = np.array([[4.0, 1], [2, 2], [4, 1]])
    symbols = SETS[name](placeholder("x", (None, 2), float))
    for symbol, got, want in zip(symbols, run(symbols, {"x": x}), SETS[name](x), strict=True):
        check_inferred(symbol, got)
        assert_array_equal(got, want, strict=True)


def test_later_results_are_constants():
    weights = placeholder("w", (3,), float)
    edges = nbo.histogram([1.0, 2, 3], 2, weights=weights)[1]
    assert not run(gradients(nbo.sum(edges), weights), {"w": np.ones(3)}).any()


def test_unknown_lengths():
    x, y = placeholder("x", (None, 3), "f4"), placeholder("y", (5, None), "f4")
    expected = [
        (nbo.nansum(x, axis=0), (3,)),
        (nbo.nanmean(x, axis=1, keepdims=True), (None, 1)),
        (nbo.cumsum(x), (None,)),
        (nbo.empty_like(x), (None, 3)),
        (x + y, (5, 3)),
        (y @ x, (5, 3)),
        (x.reshape(-1, 2), (None, 2)),
        (x[:2, 1:], (None, 2)),
        (x[x > 0], (None,)),
        (x.T, (3, None)),
    ]
    assert [symbol.shape for symbol, _ in expected] == [shape for _, shape in expected]
    feed = {"x": np.ones((4, 3), "f4")}
    assert run(nbo.empty_like(x, "i2"), feed).shape == (4, 3)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda x: nbo.sum(x, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: nbo.sum(x, where=x), TypeError, "bool"),
        (lambda x: nbo.nanmean(x, weights=np.ones(2)), ValueError, "broadcast"),
        (lambda x: nbo.max(x[:, :0], axis=1), ValueError, "zero-size"),
        (lambda x: nbo.sum(x, out=np.empty(())), TypeError, "out="),
        (lambda x: nbo.signbit(x * 1j), TypeError, "signbit"),
        (lambda x: x + np.ones(2), ValueError, r"shapes \(None, 3\) \(2,\)"),
        (lambda x: x.reshape(x.shape[0], 3, 1), TypeError, "write -1"),
        (lambda x: x.reshape(4), ValueError, "cannot reshape"),
        (lambda x: x + Tensor(1.0, requires_grad=True), TypeError, "cut off the gradient"),
        (lambda x: nbo.sum([x, x]), TypeError, "no values"),
        (bool, TypeError, "no values"),
        (list, TypeError, "no length"),
        (lambda x: placeholder("y", (-1,), float), ValueError, "None marks"),
        (lambda x: placeholder("y", (), str), TypeError, "'y' can't have the dtype"),
        (lambda x: placeholder("y", 3, float), TypeError, "shape of 'y' must list"),
        (lambda x: placeholder(0, (), float), TypeError, "name must be a string"),
        (lambda x: gradients(x, x), ValueError, "scalar output"),
        (lambda x: gradients(nbo.sum(x), x > 0), TypeError, "real floats"),
        (lambda x: gradients(nbo.sum(x), nbo.ones_like(x)), ValueError, "is a constant"),
        (lambda x: gradients(nbo.sum(x), [1.0]), TypeError, "graph symbols, not float"),
        (lambda x: gradients(nbo.sum(gradients(nbo.var(x), x)), x), NotImplementedError, "of grad"),
    ],
)
def test_errors_come_while_building(build, error, message):
    with pytest.raises(error, match=message):
        build(placeholder("x", (None, 3), float))


@pytest.mark.parametrize(
    ("feed", "error", "message"),
    [
        ({}, ValueError, "no value for 'counts'"),
        ({"counts": np.ones((2, 4), "i4")}, ValueError, r"'counts' has shape \(2, 4\), not \(None"),
        ({"counts": np.ones(3, "i4")}, ValueError, "'counts' has shape"),
        ({"counts": np.ones((2, 3), "i8")}, TypeError, "'counts' has dtype int64, not int32"),
        ({"counts": [[1, 2, 3.5]]}, TypeError, "'counts' has dtype float64"),
        ({"counts": [[1, 2, 2**40]]}, OverflowError, "'counts'"),
        ({"counts": [[1, 2, 3], [4]]}, ValueError, "'counts'"),
        ({"counts": None}, TypeError, "'counts'"),
        (np.ones((2, 3), "i4"), TypeError, "must map names to arrays"),
        ({"counts": 1, placeholder("counts", (), int): 2}, ValueError, "two values for 'counts'"),
        ({0: 0}, TypeError, "placeholders or their names"),
    ],
)
def test_bad_feed_is_named(feed, error, message):
    with pytest.raises(error, match=message):
        run(-placeholder("counts", (None, 3), "i4"), feed)


def test_feeds_and_fetches():
    x = placeholder("x", (2,), "f4")
    twice = x + x * Tensor(np.float32(1))
    assert_array_equal(run(twice, {x: [1, 2.5]}), np.float32([2, 5]), strict=True)
    got = run([twice, x, twice, -twice], {"x": Tensor(np.ones(2, ">f4")), "unused": 0})
    assert_array_equal(got, [[2, 2], [1, 1], [2, 2], [-2, -2]])


def test_only_what_is_fetched_is_computed():
    x, y = placeholder("x", (None,), float), placeholder("y", (), float)
    failing, _ = x[5], x + y
    assert run(x[0], {"x": [3.0]}) == 3
    with pytest.raises(IndexError, match="while running indexing in a graph"):
        run(failing, {"x": [3.0]})


def test_intermediates_are_freed():
    x = y = placeholder("x", (None,), float)
    for _ in range(50):
        y = y + 1
    fed = np.zeros(100_000)
    # Compiling takes memory too.
    run(y, {x: fed})
    tracemalloc.start()
    try:
        assert run(y, {x: fed})[0] == 50
        assert tracemalloc.get_traced_memory()[1] < 2.5 * fed.nbytes
    finally:
        tracemalloc.stop()


def test_long_chain_needs_no_recursion():
    x = y = placeholder("x", (), float)
    for _ in range(10_000):
        y = -y
    assert run([y, gradients(y, x)], {x: 2.0}) == [2, 1]


@pytest.mark.parametrize("row", DIFFERENTIABLE, ids=str)
def test_gradients_are_those_of_tensors(row):
    x, symbol = data(row.name), placeholder("x", (None, None), float)
    tensor = Tensor(x, requires_grad=True)
    result = row.function(tensor, axis=1)
    upstream = data(shape=result.shape, seed=1)
    result.backward(upstream)
    gradient = gradients(row.function(symbol, axis=1), symbol, upstream)
    assert_array_equal(run(gradient, {"x": x}), tensor.grad)


def test_masks_and_weights_are_symbols_too():
    x, w, mask = (
        placeholder(*a) for a in [("x", SHAPE, float), ("w", [None], float), ("m", SHAPE, bool)]
    )
    feed = {x: data("nan"), w: abs(data(shape=16)), mask: MASK}

    def f(x, w, mask):
        return nbo.sum(nbo.nanmean(x, 1, weights=w) * nbo.nansum(x, 1, where=mask))

    for pair in zip(
        run(gradients(f(x, w, mask), [x, w]), feed), grad(f, (0, 1))(*feed.values()), strict=True
    ):
        assert_array_equal(*pair)


def test_gradient_of_a_length_that_turns_out_to_broadcast():
    x, y = placeholder("x", (None,), float), placeholder("y", (None,), float)
    of_x, of_y = run(gradients(nbo.sum(x * y), [x, y]), {x: [2.0], y: [1.0, 2, 3]})
    assert (of_x.tolist(), of_y.tolist()) == ([6], [2, 2, 2])


def test_gradients_of_intermediate_and_unused_symbols():
    x, unused = placeholder("x", (), float), placeholder("unused", (), float)
    middle = 3 * x
    assert run(gradients(middle**2, [x, middle, unused]), {x: 1, unused: 5}) == [18, 6, 0]


def test_gradients_share_no_memory():
    x, y = placeholder("x", (2,), float), placeholder("y", (2,), float)
    assert not np.shares_memory(*run(gradients(nbo.sum(x + y), [x, y]), {x: [1, 2], y: [3, 4]}))


def test_regression_with_gaps():
    X, y = placeholder("X", (None, 2), float), placeholder("y", (None,), float)
    w = placeholder("w", (2,), float)
    gradient = gradients(nbo.nansum((X @ w - y) ** 2), w)
    feed = {X: [[1, 2], [nan, 0], [3, 4], [5, 6]], y: [1, 1, 1, nan], w: [1, 1]}
    assert gradient.shape == (2,)
    assert_array_equal(run(gradient, feed), [40, 56])


def test_graph_runs_where_it_is_fed(place):
    x = placeholder("x", (None, 2), float)
    total = nbo.nansum(graph.sqrt(x.T.reshape(-1)) * 2)
    fed = place(np.array([[1.0, 4], [nan, 16]]))
    value, gradient = run([total, gradients(total, x)], {x: fed})
    assert type(gradient) is type(fed)
    assert nbo.to_host(value) == 14
    assert_allclose(nbo.to_host(gradient), [[1, 0.5], [0, 0.25]])


def test_gradients_through_unique_and_indexing():
    x = placeholder("x", (None,), float)
    gradient = gradients(nbo.sum(nbo.unique(x)[1:] ** 2), x)
    assert_array_equal(run(gradient, {x: [3, 1, 3, 2]}), [6, 0, 0, 4])
