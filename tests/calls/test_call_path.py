"""The one call path: its plans, its registry, and what it hands to NumPy."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd
from numbaops._calls.common import functions
from numbaops._calls.reductions.reduction import Reduction
from numbaops._core import plans
from tests.support.op_table import ROWS, sample

pytestmark = pytest.mark.draft_kernels

X = sample((6, 7), "f8")
OTHERS = ["empty_like", "unique", "unique_consecutive"]


@pytest.mark.parametrize("name", [*map(str, ROWS), *OTHERS])
def test_a_repeated_call_goes_straight_to_its_plan(name, monkeypatch):
    function, op = getattr(nbo, name), functions._registry[name].op
    want = function(X[::-1].copy())
    plans.forget()
    function(X)
    monkeypatch.setattr(op, "accept", None)
    got = function(X[::-1].copy())
    assert (type(got), got.shape) == (type(want), want.shape)
    assert name == "empty_like" or np.array_equal(got, want)


def test_further_arrays_are_known_by_their_layout(monkeypatch):
    def calls(x, out):
        mask = x > 0
        assert nbo.sum(x, 0, out=out, where=mask) is out
        np.testing.assert_allclose(out, x.sum(0, where=mask))
        np.testing.assert_array_equal(nbo.signbit(x, where=~mask), np.signbit(x))
        np.testing.assert_array_equal(nbo.isin(x, x[0].copy()), np.isin(x, x[0]))

    plans.forget()
    # One array in two places must not tie them together.
    nbo.isin(X, X)
    assert not nbo.isin(X, X + 100).any()
    calls(X, np.empty(7))
    frozen = np.empty(7)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        calls(X, frozen)
    for name in ("sum", "signbit", "isin"):
        monkeypatch.setattr(functions._registry[name].op, "accept", None)
    calls(-X, np.empty(7))


def test_plans_hold_no_arrays():
    arrays = [X.copy(), X > 0, X[:1].copy(), np.empty(7)]
    nbo.nanmean(arrays[0], 0, where=arrays[1], weights=arrays[2], out=arrays[3])
    nbo.sum(arrays[0], 0, where=arrays[1], out=arrays[3]), nbo.isin(arrays[0], arrays[2])
    for function in (nbo.sum, nbo.cumsum, nbo.isnan, nbo.ones_like, nbo.empty_like, nbo.unique):
        function(arrays[0])
    arrays.append(autograd.Tensor(X[0]))
    nbo.nanmean(X, weights=arrays[-1])
    references = list(map(weakref.ref, arrays))
    del arrays
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_equal_arguments_are_told_apart():
    zeros = np.array([-0.0])
    assert [np.signbit(nbo.sum(zeros, initial=x)) for x in (0.0, -0.0)] == [False, True]
    assert [np.signbit(nbo.full_like(zeros, x))[0] for x in (0.0, -0.0)] == [False, True]
    nbo.unique(X, axis=1), nbo.cumsum(X, axis=1), nbo.ones_like(X, shape=(2, 3))
    for call in (
        lambda: nbo.unique(X, axis=1.0),
        lambda: nbo.cumsum(X, axis=1.0),
        lambda: nbo.ones_like(X, shape=(2, 3.0)),
    ):
        with pytest.raises(TypeError):
            call()


def test_lists_and_short_arrays_are_known_by_their_values(monkeypatch):
    q, edges = np.array([0.25, 0.5]), np.array([-1.0, 0, 1])

    def calls():
        for given in (q, q.tolist()):
            np.testing.assert_allclose(nbo.quantile(X.tolist(), given), np.quantile(X, q))
        assert nbo.histogram(X, edges)[0].tolist() == np.histogram(X, edges)[0].tolist()
        assert nbo.max(X, initial=99) == 99

    calls()
    q[0], edges[1] = 0.75, 0.5
    calls()
    q[0], edges[1] = 0.25, 0
    for name in ("quantile", "histogram", "max"):
        monkeypatch.setattr(functions._registry[name].op, "accept", None)
    calls()


def test_nested_lists_and_tuples_of_columns_have_plans(monkeypatch):
    edges, keys = [np.array([-1.0, 0, 1]), 2], [X[0], X[1] > 0]

    def calls():
        got, want = (lib.histogram2d(X[0], X[1], edges)[0] for lib in (nbo, np))
        np.testing.assert_array_equal(got, want)
        np.testing.assert_array_equal(nbo.lexsort(keys), np.lexsort(keys))

    calls()
    edges[0][1], keys[0] = 0.5, X[2]
    calls()
    edges[0][1] = 0
    for name in ("histogram2d", "lexsort"):
        monkeypatch.setattr(functions._registry[name].op, "accept", None)
    calls()


def test_a_plan_has_its_own_copy_of_an_array_that_it_knows_by_value():
    first, second = np.ones(X.shape), np.ones(X.shape)
    want = nbo.histogram(X, weights=first)[0]
    first[:] = 5
    np.testing.assert_array_equal(nbo.histogram(X, weights=second)[0], want)
    for out in (np.zeros(7), np.zeros(7)):
        assert nbo.median(X, 0, out=out) is out
        assert out.all()


def test_the_plans_table_are_bounded(monkeypatch):
    monkeypatch.setattr(plans, "_MAX_PLANS", 5)
    for length in range(1, 20):
        nbo.empty_like(np.empty(length))
        assert 0 < len(plans.table) <= 5


def test_a_warning_about_the_arguments_is_repeated():
    narrow = X.astype("f4")
    for call in [lambda: nbo.max(narrow, initial=1e300), lambda: nbo.full_like(narrow, 1e300)] * 2:
        with pytest.warns(RuntimeWarning, match="overflow"):
            call()
    for call in [lambda: nbo.cumsum(X + 0j, dtype="f8"), lambda: nbo.full_like(X, 1j)] * 2:
        with pytest.warns(np.exceptions.ComplexWarning):
            call()


def test_ops_are_found_and_pickled_by_name():
    op, function = functions.registered(Reduction)["nanvar"]
    assert function is nbo.nanvar
    assert pickle.loads(pickle.dumps(op)) is op


@pytest.mark.parametrize("ndim", [33, 64])
@pytest.mark.parametrize("name", ["nansum", "argmax", "cumsum", "signbit", "ones_like"])
def test_as_many_dimensions_as_numpy_has(name, ndim, place):
    x = X.reshape(6, *[1] * (ndim - 2), 7).T
    options = {} if name in ("signbit", "ones_like") else {"axis": -1}
    want = getattr(np, name)(x, **options)
    np.testing.assert_allclose(nbo.to_host(getattr(nbo, name)(place(x), **options)), want)


def test_64_dimensions_in_segments_masks_and_gradients():
    long = np.ones((1,) * 63 + (140_000,))
    assert nbo.cumsum(long, axis=-1).ravel()[-1] == nbo.cumsum(long)[-1] == long.size
    x = X.reshape(6, *[1] * 62, 7)
    assert (
        nbo.signbit(x, where=X[0] > 0).ravel().tolist()
        == (np.signbit(X) & (X[0] > 0)).ravel().tolist()
    )
    slopes = autograd.grad(lambda a: nbo.sum(nbo.cumsum(a * a, axis=0)[-1]) + 0 * nbo.nanstd(a))(x)
    np.testing.assert_allclose(slopes, 2 * x)


def test_an_array_that_spans_several_devices_falls_back():
    class Sharded:
        __cuda_array_interface__ = property()

        def __dlpack_device__(self):
            raise BufferError("only unsharded arrays have one device")

        def sum(self, **options):
            return "its own"

    with nbo.strict(False):
        assert nbo.sum(Sharded()) == "its own"
