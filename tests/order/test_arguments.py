"""What surrounds the kernels of order statistics: types, errors, warnings and other arrays."""

import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops import graph, ufuncs
from numbaops._calls.common import functions
from numbaops._core import plans
from numbaops._core.quantiles import METHODS
from tests.support.op_table import BF16, EVERY, sample
from tests.support.order_table import ROWS, TABLE, TIES

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("both_ways")]

X = sample((6, 7), "f8")
WEIGHTED = {"method": "inverted_cdf"}


def outcome(function, *args, **kwargs):
    """The result or the error, and the distinct warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            result = error
    return result, {(x.category, str(x.message)) for x in caught}


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        *[("quantile", (X, q), {}) for q in (-0.1, 1.5, nan, [0.5, 2], 1j, "a", None, [[[0.5]]])],
        *[("quantile", (X, q), {}) for q in (True, 1, [], np.array(0.5), (0, 1), range(2))],
        ("nanpercentile", (X, 101), {}),
        ("quantile", (X + 0j, 0.5), {}),
        ("quantile", (X > 0, 0.5), {}),
        ("quantile", (X, 0.5), {"method": "cubic"}),
        ("quantile", (X, 0.5), {"method": "median"}),
        ("quantile", (X, 0.5), {"interpolation": "lower"}),
        ("quantile", (X, 0.5), {"weights": abs(X)}),
        ("quantile", (X, 0.5), {"weights": X, **WEIGHTED}),
        ("quantile", (X, 0.5), {"weights": abs(X[0]), **WEIGHTED}),
        ("quantile", (X, 0.5, 0), {"weights": abs(X[0]), **WEIGHTED}),
        ("quantile", (X, 0.5, 1), {"weights": abs(X[:1]), **WEIGHTED}),
        *[("quantile", (X, 0.5, 0, np.empty(shape)), {}) for shape in (6, (1, 7))],
        ("quantile", (X, 0.5, 0, np.empty(7, int)), {}),
        ("quantile", (np.arange(5.0), np.float32(0.4)), WEIGHTED),
        ("quantile", (np.arange(3.0), np.float32([1 / 3, 2 / 3])), WEIGHTED),
        *[("median", (X, axis), {}) for axis in (2, (0, 0), [1, 0], 1.0, ())],
        ("median", (X, 0, np.empty(6)), {}),
        ("median", (X, 0, np.empty(7, int)), {}),
        ("median", (np.ones(2, "M8[s]"),), {}),
        ("median", (3, 0), {}),
        *[(name, (X[:0], axis), {}) for name in ("median", "nanmedian") for axis in (None, 0, 1)],
        *[(name, (X[:0], 0.5, 0), {}) for name in ("quantile", "nanquantile")],
        ("nanquantile", (np.ones(0, int), 0.5), {"method": "lower"}),
        ("nanmedian", (np.ones(0, "m8[s]"),), {}),
        ("nanmedian", (X * nan, 0), {}),
        ("nanpercentile", (X * nan, [5, 50], 1), {}),
        *[(name, (3,), {}) for name in ("sort", "argsort")],
        *[("sort", (X, axis), {}) for axis in (2, (0,), 1.0)],
        *[("argsort", ([3, 1, 2], 0, kind), {}) for kind in ("heapsort", "bogus", 3, [])],
        ("sort", (X,), {"kind": "stable", "stable": True}),
        ("sort", (X,), {"order": "x"}),
        *[("partition", ([2, 1], kth), {}) for kth in (2, -3, 0.0, True, [], [[0]], [0, 5], 2**70)],
        ("partition", ([2, 1], np.uint8([1, 1])), {}),
        ("partition", ([], 5), {}),
        ("argpartition", (3, 0), {}),
        ("argpartition", (X, 0), {"kind": "quicksort"}),
        ("argpartition", (X, 42, None), {}),
    ],
)
def test_as_numpy_does(name, args, kwargs):
    want, warned = outcome(getattr(np, name), *args, **kwargs)
    # Twice, since the second call may come from a plan.
    for _ in range(2):
        with nbo.strict(not isinstance(want, Exception)):
            got, ours = outcome(getattr(nbo, name), *args, **kwargs)
        assert (type(got), ours) == (type(want), warned)
        if not isinstance(want, Exception):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=1e-14)


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_result_types_are_numpys(dtype):
    """A graph infers them without compiling."""
    symbol, is_bf16 = graph.placeholder("x", (3,), dtype), dtype == BF16
    for method in METHODS:
        for q in (0.5, 1, [0.5], np.float64(0.5), np.float32(0.5), np.int8([1])):
            x = np.ones(3, "f2" if is_bf16 else dtype)
            want, got = (
                outcome(module.quantile, a, q, method=method)[0]
                for module, a in [(np, x), (nbo, symbol)]
            )
            if isinstance(want, Exception):
                assert type(got) is type(want)
            else:
                assert got.dtype == (BF16 if is_bf16 and want.dtype == "f2" else want.dtype)


def test_a_wider_out_is_rounded_once():
    x = np.float32([1, 1 + 2**-23])
    assert nbo.median(x, out=np.empty(())) == 1 + 2**-24


def test_a_warning_points_at_the_caller():
    with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
        nbo.nanmedian(X * nan, axis=0)
    assert [warning.filename for warning in caught] == [__file__]


def test_ranks_check_their_arguments():
    with pytest.raises(ValueError, match="not a valid method"):
        nbo.rankdata(X, method="first")
    with pytest.raises(np.exceptions.AxisError):
        nbo.nanrankdata(X, axis=2)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_a_repeated_call_goes_straight_to_its_plan(row, monkeypatch):
    options = dict.fromkeys(row.required, 0.25 if "q" in row.required else 3) | {"axis": 0}
    plans.forget()
    row(X[::-1].copy(), **options)
    monkeypatch.setattr(functions._registry[row.name].op, "accept", None)
    row.check(row(X, **options), X, **options)


def test_plans_tell_a_weak_q_from_a_strong_one():
    x = X.astype("f4")
    for q in (0.5, np.float64(0.5), 0.5):
        assert nbo.quantile(x, q).dtype == np.quantile(x, q).dtype


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_what_has_no_kernel_goes_to_numpy(row):
    x = row.sample((6, 7), "f8").astype(np.longdouble)
    options = {"overwrite_input": True} if "overwrite_input" in row.function.__doc__ else {}
    with pytest.raises(nbo.FallbackError):
        row(x)
    with nbo.strict(False):
        got = row(held := x.copy(), axis=0, **options)
    assert_array_equal(held, x)
    if "partition" in row.name:
        row.check(got, x, axis=0)
    else:
        np.testing.assert_allclose(got.astype(float), row(x.astype(float), axis=0), rtol=1e-14)


def test_fallbacks_keep_our_promises():
    with nbo.strict(False):
        assert nbo.argsort(["b", "a"] * 20, kind="quicksort")[:4].tolist() == [1, 3, 5, 7]
        records = np.array([(1, 5), (2, 4)], "i4, i4")
        assert nbo.sort(records, order="f1").tolist() == [(2, 4), (1, 5)]
        assert nbo.quantile([Fraction(1), Fraction(2)], Fraction(1, 3)) == Fraction(4, 3)
        assert nbo.quantile(np.longdouble([1, 2]), 0.5, weights=[1, 3], **WEIGHTED) == 2
        x = np.array([2, nan, 1, 2, nan, 0])
        for method in TIES:
            for name in ("rankdata", "nanrankdata"):
                TABLE[name].check(TABLE[name](x.astype(object), method=method), x, method=method)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_graphs_infer_what_they_compute(row):
    x = row.sample((6, 7), "f8")
    for axis in (None, 0, 1):
        got = graph.run(symbol := row(graph.placeholder("x", (None, 7), "f8"), axis=axis), {"x": x})
        row.check(got, x, axis=axis)
        assert symbol.dtype == got.dtype
        assert all(n in (m, None) for n, m in zip(symbol.shape, got.shape, strict=True))
        assert row(graph.placeholder("x", x.shape, "f8"), axis=axis).shape == got.shape


def test_graphs_raise_as_soon_as_they_can():
    x, w = graph.placeholder("x", (None, 7), "f8"), graph.placeholder("w", (None,), "f8")
    with pytest.raises(ValueError, match="out of bounds"):
        nbo.partition(x, 7)
    with pytest.raises(ValueError, match="non-negative"):
        nbo.quantile(x, 0.5, 1, weights=-np.ones(7), **WEIGHTED)
    with pytest.raises(TypeError, match="q must be plain numbers"):
        nbo.quantile(X, w)
    with pytest.raises(ValueError, match="out of bounds"):
        graph.run(nbo.partition(x, 6, axis=0), {"x": X})
    weighted = nbo.quantile(x, 0.5, 0, weights=w, **WEIGHTED)
    assert_array_equal(graph.run(weighted, {"x": X, "w": [0, 0, 1, 0, 0, 0]}), X[2])
    with pytest.raises(ValueError, match="Shape of weights"):
        graph.run(weighted, {"x": X, "w": [1, 1]})


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_torch_tensors_come_back_as_tensors(row):
    torch = pytest.importorskip("torch")
    x = row.sample((6, 7), "f8")
    given = {name: torch.from_numpy(np.array(value)) for name, value in row.required.items()}
    for axis in (None, 0):
        got = row(torch.from_numpy(x), axis=axis, **given)
        assert type(got) is torch.Tensor
        row.check(got.numpy(), x, axis=axis)


# Before NumPy 2.2, pickle looks for any ufunc in every module, NumPy's deprecated ones included.
@pytest.mark.filterwarnings("ignore:The numpy.linalg.linalg has been made private")
@pytest.mark.parametrize("row", [row for row in ROWS if "kth" not in row.required], ids=str)
def test_gufuncs(row):
    ufunc, q = getattr(ufuncs, row.name), {"q": 0.3} if row.required else {}
    assert type(ufunc) is np.ufunc
    assert pickle.loads(pickle.dumps(ufunc)) is ufunc
    x = row.sample((6, 7), "f8")
    row.check(ufunc(x, *q.values()), x, axis=-1, **q)
    row.check(ufunc(x, *q.values(), axis=0), x, axis=0, **q)
    assert (
        f"f{'d' * len(q)}->{row(graph.placeholder('x', (9,), 'f4'), **q).dtype.char}" in ufunc.types
    )


def test_the_q_of_a_gufunc_broadcasts():
    q = np.linspace(0, 1, 6)
    table = nbo.quantile(X, q, axis=1)
    assert_array_equal(ufuncs.quantile(X, q[:, None]), table)
    assert_array_equal(ufuncs.quantile(X, q), table.diagonal())
    assert_array_equal(ufuncs.quantile(X[0], q), table[:, 0])
    data = xr.DataArray(X, dims=["x", "time"]).chunk(x=4)
    lazy = xr.apply_ufunc(
        ufuncs.quantile, data, 1.0, input_core_dims=[["time"], []], dask="allowed"
    )
    assert_array_equal(lazy, table[-1])
    with pytest.raises(ValueError, match="range"):
        ufuncs.quantile(X, 2)
