"""What surrounds the kernels of bins: arguments, fallbacks, dask and gradients."""

import pickle

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops._calls.bins import edges
from numbaops._cpu import interface as cpu
from numbaops.autograd import Tensor
from tests.support.bin_cases import check, check_each_function, check_weights

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("both_ways")]

X = np.random.default_rng(0).standard_normal(60)
Y = X[::-1] ** 2
CODES = np.arange(60) % 7
DAYS = CODES.astype("M8[D]")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *[("histogram", (X, bins)) for bins in ("auto", "fd", "stone", np.int8(3), [1], [])],
        ("histogram", (X, "sturges", (0, 1))),
        ("histogram", (X, np.array(4), np.array([0, 1]))),
        ("histogram", (X, [-inf, 0, inf], (5, 1))),
        ("histogram", (X, 3, (1, 1))),
        ("histogram", ([], 3)),
        ("histogram", ([], 3, None, None, [])),
        ("histogram", (2.5, 3, None, None, 4.0)),
        ("histogram", (CODES, range(5))),
        ("histogram", (DAYS, np.array([0, 30, 100], "M8[h]"), None, True)),
        ("histogram2d", (X, Y)),
        ("histogram2d", (X.astype("f4"), Y.astype("f4"), 3)),
        ("histogram2d", (X, CODES, np.array([2, 3]), np.array([[0, 1], [2, 5]]))),
        ("histogram2d", (X, Y, np.array([[0, 1, 2], [0, 2, 3]]))),
        ("histogram2d", (X, Y, 3, [None, (0, 1)])),
        ("histogram2d", ([], [], 2)),
        ("bincount", ([], None, 2)),
        ("bincount", ([1, 1], None, np.int64(3))),
        ("searchsorted", ([1, 2], 2)),
        ("searchsorted", ([], [[1.0]])),
        ("searchsorted", ([2, 1], 2, "right", np.array([1, 0], "u1"))),
        ("digitize", (1.5, [1, 2])),
        ("digitize", (X, [])),
        ("digitize", ([nan, 0, 1], [0, 1, nan])),
        ("digitize", ([nan, 0, 1], [nan, 1, 0])),
        ("digitize", ([0, 1, 2], [1, 1], True)),
    ],
)
def test_arguments(name, args):
    for _ in range(2):
        check(name, *args)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *[("histogram", (X, bins)) for bins in (0, -1, 2.5, "best", [2, 1], [[1, 2]], None)],
        *[("histogram", (X, 3, span)) for span in ((2, 1), (0, inf), (nan, 1), (1,), 5)],
        ("histogram", ([1, nan],)),
        ("histogram", ([1, -inf],)),
        ("histogram", (DAYS,)),
        ("histogram", (X, 3, None, None, X[1:])),
        ("histogram", (X, "auto", None, None, X)),
        *[("histogram2d", (X, Y, bins)) for bins in (0, 2.5, [3], (3, [2, 1]), (3, []))],
        ("histogram2d", (X, Y[1:])),
        ("histogram2d", (X[None], Y[None])),
        ("histogram2d", (1, 2)),
        ("histogram2d", (X, Y, 3, [(0, 1)])),
        ("histogram2d", (X, Y, 3, None, None, X + 1j)),
        ("histogram2d", (X, Y, 3, None, None, X[1:])),
        *[("bincount", (x,)) for x in (X, [-1], [[1]], 1, np.array([2**63], "u8"))],
        *[("bincount", (CODES, w)) for w in (X[1:], X + 1j, X[None])],
        ("bincount", ([-1], [1.0])),
        *[("bincount", (CODES, None, least)) for least in (-1, 1.5)],
        *[("searchsorted", (a, 1)) for a in (1, [[1]])],
        *[("searchsorted", ([1], 1, side)) for side in ("middle", None)],
        *[("searchsorted", ([1, 2], 5, "left", s)) for s in ([0], [0.0, 1], [0, 2], [0, -1], 0)],
        ("searchsorted", (X, np.zeros(5000), "left", np.full(60, 60))),
        *[("digitize", (X, bins)) for bins in ([0, 2, 1], [[1]], 1, [1j], DAYS[:2])],
        ("digitize", ([1j], [1])),
    ],
)
def test_errors_are_numpys(name, args):
    with pytest.raises(Exception) as theirs:  # noqa: PT011
        getattr(np, name)(*args)
    with pytest.raises(theirs.type):
        getattr(nbo, name)(*args)


def test_warnings():
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="Converting input from bool"):
            assert nbo.histogram(X > 9, 2)[0].tolist() == [0, 60]
    with pytest.warns(RuntimeWarning, match="invalid value"):
        nbo.histogram(X, 2, (8, 9), density=True)


def test_a_plan_keeps_no_edges_that_the_caller_can_change():
    for _ in range(2):
        edges = nbo.histogram(X, 2, (0, 2))[1]
        assert edges.tolist() == [0, 1, 2]
        edges[:] = 0


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("searchsorted", (["a", "c"], "b")),
        ("searchsorted", ([1, 2**70], 2**65)),
        ("digitize", (X.astype("g"), [0, 1])),
        ("histogram", (X + 0j, [0, 1])),
        ("histogram", (X, [0, 1, nan])),
        ("histogram", (X, 2, np.array([0, 1], "g"))),
        ("histogram", (X, 2, None, None, CODES.astype(object))),
        ("histogram2d", (X, Y.astype("g"))),
    ],
)
def test_what_has_no_kernel_goes_to_numpy(name, args):
    with pytest.raises(nbo.FallbackError):
        getattr(nbo, name)(*args)
    with nbo.strict(False):
        check(name, *args)


@pytest.mark.parametrize("sizes", [[100], [3, 11, 4]])
def test_dask(sizes):
    da = pytest.importorskip("dask.array")
    turns = iter(sizes * 99)
    check_each_function(lambda x: da.from_array(x, next(turns)))
    check_weights(lambda x: da.from_array(x, next(turns)))


def test_dask_is_lazy_and_takes_a_lazy_range():
    da = pytest.importorskip("dask.array")
    x, codes = da.from_array(X, 7), da.from_array(CODES, 9)
    with pytest.importorskip("dask.callbacks").Callback(start=lambda _: pytest.fail("computed")):
        results = [
            *nbo.histogram(x, 4, (nbo.min(x), x.max())),
            nbo.histogram(x[x > 0], 2, (0, 2), weights=x[x > 0] * 0 + 1)[0],
            nbo.bincount(codes[codes > 5], codes[codes > 5] * 1.0),
            nbo.searchsorted(da.arange(9.0, chunks=2), 4.0),
            nbo.histogram(X, [0, 9], weights=x * 0 + 1)[0],
        ]
    positive = np.histogram(X[X > 0], 2, (0, 2))[0] * 1.0
    wanted = *np.histogram(X, 4), positive, [0.0] * 6 + [48], 4, [1.0 * np.sum(X > 0)]
    # As a cluster would receive them.
    results = pickle.loads(pickle.dumps(results))
    for lazy, want in zip(results, wanted, strict=True):
        assert_array_equal(lazy.compute(), want, strict=True)
        assert lazy.dtype == np.asarray(want).dtype
    assert [lazy.shape for lazy in results[:2]] == [(4,), (5,)]


def test_dask_refuses_edges_that_depend_on_the_sample():
    da = pytest.importorskip("dask.array")
    x = da.from_array(X, 7)
    for args in ((x,), (x, "auto", (0, 1))):
        with pytest.raises(ValueError, match="without computing"):
            nbo.histogram(*args)
    with pytest.raises(ValueError, match="without computing"):
        nbo.histogram2d(x, x, 3, [(0, 1), None])
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nbo.histogram(x[x > 0], [0, 1], weights=X)


def test_dask_merges_the_states_of_sums():
    da = pytest.importorskip("dask.array")
    for weights, total in ([1e17, 1, -1e17], 1), ([1e308, 1e308, -1e308], 1e308):
        for size in (1, 2) if total > 1 else (1,):
            lazy = da.from_array(np.array(weights), size)
            assert nbo.histogram(np.zeros(3), [0, 1], weights=lazy)[0].compute() == total
            assert nbo.bincount([1, 1, 1], lazy).compute().tolist() == [0, total]


WEIGHED = {
    "bincount": lambda m, place, w: m.bincount(place(CODES), w, 9),
    "histogram": lambda m, place, w: m.histogram(place(X), 4, (-1, 1), weights=w)[0],
    "density": lambda m, place, w: m.histogram2d(place(X), place(Y), ([-1, 0, 2], 3), None, 1, w)[
        0
    ],
}


@pytest.mark.parametrize("name", WEIGHED)
def test_gradient_in_the_weights(name, place):
    function, weights = WEIGHED[name], 1 + Y

    def by_numpy(w):
        return function(np, np.asarray, w)

    upstream = np.random.default_rng(1).standard_normal(by_numpy(weights).shape)
    steps = np.eye(60) * 1e-4
    want = [
        np.sum((by_numpy(weights + h) - by_numpy(weights - h)) * upstream) / 2e-4 for h in steps
    ]
    leaf = Tensor(place(weights), requires_grad=True)
    function(nbo, place, leaf).backward(place(upstream))
    assert_allclose(nbo.to_host(leaf.grad), want, atol=1e-9)

    w = graph.placeholder("w", (None,), "f8")
    slope = graph.gradients(
        function(nbo, place, w), w, graph.placeholder("up", upstream.shape, "f8")
    )
    found = graph.run(slope, {"w": place(weights), "up": place(upstream)})
    assert_allclose(nbo.to_host(found), want, atol=1e-9)


@pytest.mark.parametrize(("dtype", "size"), [("?", 70_000), ("i1", 70_000), (">f2", 530_000)])
def test_many_narrow_values_are_looked_up(dtype, size):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 30, (size // 10, 10)).round().astype(dtype).T
    table = np.sort(rng.choice(values.ravel(), 300))
    got = nbo.searchsorted(table, values, "right")
    assert_array_equal(got, np.searchsorted(table, values, "right"), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_edges_between_the_extremes_have_numpys_bits(dtype):
    rng = np.random.default_rng(0)
    for _ in range(2000):
        low, span = rng.choice([-1, 0, 1]) * 2 ** rng.uniform(-80, 80), 2 ** rng.uniform(-90, 90)
        span = abs(low) * 2 ** rng.uniform(-26, 2) if low and rng.integers(2) else span
        ends, count = np.array([low, low + span], dtype), int(rng.integers(1, 300))
        division = edges.AxisBins(ends.dtype, False, count)
        try:
            want = np.histogram_bin_edges(ends, count)
        except ValueError:
            with pytest.raises(ValueError, match="bins"):
                division.resolved(cpu, ends, None)
        else:
            assert_array_equal(division.resolved(cpu, ends, None), want, strict=True)
