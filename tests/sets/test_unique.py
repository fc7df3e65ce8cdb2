"""What `unique` and its family return."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal, assert_equal

import numbaops as nbo
from numbaops._core import keys
from numbaops._core.op import Spec
from numbaops._ops.sets import UNIQUE
from tests.support.op_table import BF16, EVERY, LAYOUTS
from tests.support.set_cases import (
    EVERYTHING,
    METHODS,
    arrays,
    assert_same,
    check_unique,
    comparable,
    edge_values,
    expected_unique,
    forced,
    mixed_values,
    threads,
)

FLAGS = list(itertools.product([False, True], repeat=3))
options = st.fixed_dictionaries({"equal_nan": st.booleans(), "sorted": st.booleans()})
shapes = st.lists(st.integers(0, 6), max_size=4).map(tuple)


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_keys_order_and_compare_as_values(dtype):
    x = np.concatenate([edge_values(dtype), mixed_values(500, dtype, 200)])
    encoded = np.stack(keys.encode(x), axis=1)
    assert encoded.dtype == keys.key_dtype(dtype)
    with np.errstate(invalid="ignore"):
        order, nans = np.argsort(comparable(x), kind="stable"), np.isnan(comparable(x))
    assert_array_equal(np.lexsort(encoded.T[::-1]), order)
    assert_array_equal(encoded[:, 0] > keys.ceiling(dtype), nans)
    if dtype.kind != "c":
        exact = ~np.isin(encoded[:, 0], np.array(keys.shared(dtype), encoded.dtype))
        assert_same(keys.decode(encoded[exact, 0], dtype), x[exact])


@pytest.mark.parametrize("dtype", EVERY, ids=str)
@pytest.mark.parametrize("size", [300, 20_000])
def test_every_dtype_and_option(dtype, size):
    x = mixed_values(size, dtype, 40)
    for flags, equal_nan, ordered in itertools.product(FLAGS[::7], [True, False], [True, False]):
        check_unique(x, flags, equal_nan=equal_nan, sorted=ordered)


@given(arrays(shapes), st.sampled_from(FLAGS), options)
def test_any_shape(x, flags, options):
    check_unique(np.asarray(x), flags, **options)


@given(arrays(st.integers(1, 700)), st.sampled_from(FLAGS), options, st.booleans())
def test_every_method_gives_the_same(x, flags, options, ascending):
    if ascending:
        with np.errstate(invalid="ignore"):
            x = x[np.argsort(comparable(x), kind="stable")]
    for method in METHODS:
        with forced(method), threads(3):
            check_unique(x, flags, **options)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_every_result(method):
    x = mixed_values(3000, "f2", 300)
    if method == "runs":
        x = x[np.argsort(comparable(x), kind="stable")]
    for flags in FLAGS:
        with forced(method) as calls:
            check_unique(x, flags)
        assert calls.call_args_list[0].args[0].array is x


@given(st.data(), arrays(shapes.filter(len)), st.sampled_from(FLAGS), options)
def test_any_axis(data, x, flags, options):
    check_unique(x, flags, axis=data.draw(st.integers(-x.ndim, x.ndim - 1)), **options)


@given(
    arrays(st.tuples(st.integers(1, 30), st.sampled_from([1, 2, 3, 9, 64, 65, 300]))),
    st.sampled_from(FLAGS),
    st.booleans(),
)
def test_every_method_gives_the_same_rows(kinds, flags, ordered):
    # Rows that agree up to a random column, so that ties last for several words.
    rng = np.random.default_rng(len(kinds))
    shared = np.arange(kinds.shape[1]) < rng.integers(0, kinds.shape[1], (len(kinds), 1))
    x = rng.choice(np.where(shared, kinds[:1], kinds), 4 * len(kinds))
    for method in METHODS:
        with forced(method), threads(3):
            check_unique(x, flags, axis=0, sorted=ordered)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["i2", "f8", "c8"])
def test_layouts(layout, dtype):
    for shape in [(4, 5, 3), (70, 11, 13)]:
        x = LAYOUTS[layout](mixed_values(shape, dtype, 3))
        for flags in FLAGS[::7]:
            check_unique(x, flags)
            check_unique(x, flags, sorted=False, equal_nan=False)
        check_unique(x, axis=1)


def test_each_byte_order_of_bfloat16_has_its_own_kernels():
    x = mixed_values(2000, BF16, 100)
    for array in (x, LAYOUTS["big-endian"](x)):
        check_unique(array, FLAGS[0])


def test_views_that_repeat_memory():
    x = mixed_values(300, "f8", 50)
    check_unique(np.broadcast_to(x[:, None], (40, 300, 3)))
    check_unique(np.lib.stride_tricks.sliding_window_view(x, 100), (False, False, True))
    check_unique(np.lib.stride_tricks.sliding_window_view(np.tile(x, 3), 4), axis=0)


@pytest.mark.parametrize("ndim", [33, 64])
@pytest.mark.parametrize("dtype", ["i2", "f8", "c8"])
@pytest.mark.parametrize("length", [5, 6000])
def test_many_dimensions(ndim, dtype, length):
    plain = mixed_values((3, length), dtype, length).T
    x = np.expand_dims(plain, tuple(range(1, ndim - 1)))
    calls = [
        lambda a: nbo.unique(a, **EVERYTHING),
        lambda a: nbo.unique(a, **EVERYTHING, equal_nan=False),
        lambda a: nbo.unique(a, **EVERYTHING, sorted=False),
        lambda a: nbo.unique(a, **EVERYTHING, axis=0),
        lambda a: nbo.unique(a, **EVERYTHING, axis=-1, sorted=False),
        lambda a: (nbo.unique(a),),
        lambda a: nbo.unique_consecutive(a, True, True),
        lambda a: nbo.unique_consecutive(a, True, True, axis=0),
        lambda a: (nbo.isin(a, a[:2]), nbo.isin(a[:2], a)),
    ]
    for call in calls:
        for got, want in zip(call(x), call(plain), strict=True):
            assert got.ndim == (ndim if want.ndim == 2 else 1)
            assert_same(got.reshape(want.shape), want)


def test_memory_map(tmp_path):
    x = mixed_values(5000, "i4", 50)
    x.tofile(tmp_path / "x")
    assert_same(nbo.unique(np.memmap(tmp_path / "x", "i4", "r"), **EVERYTHING), expected_unique(x))


def test_any_nonzero_byte_is_true():
    x = np.arange(2000).astype("u1").view(bool)
    assert_equal(nbo.unique(x, return_counts=True), ([False, True], [8, 1992]))


@pytest.mark.parametrize("unit", ["M8[D]", "m8[ns]", ">M8[3h]"])
def test_times_keep_their_unit(unit):
    check_unique(mixed_values(2000, "m8[s]", 30).view(unit), FLAGS[0])


def test_reported_cases():
    assert nbo.unique([[4, 1], [2, 9], [4, 1]], axis=0, return_inverse=True)[1].tolist() == [
        1,
        0,
        1,
    ]
    assert nbo.unique([[8, 5], [5, 5]], return_inverse=True)[1].tolist() == [[1, 0], [0, 0]]
    assert nbo.unique([6, 2, 6, 2, 1], return_index=True)[1].tolist() == [4, 1, 0]
    assert_equal(nbo.unique([nan, 3, -nan, 3, nan], return_counts=True), ([3, nan], [2, 3]))
    assert nbo.unique([complex(5, nan), 2, complex(1, nan)], True)[1].tolist() == [1, 0]
    assert nbo.unique_counts([nan, 3, nan]).counts.tolist() == [1, 1, 1]
    assert nbo.unique([[0.0, 2], [-0.0, 2]], axis=0, return_counts=True)[1].tolist() == [2]
    assert nbo.unique(np.empty((0, 3)), axis=0).shape == (0, 3)
    first_seen = nbo.unique([30, 10, 30, 20, 5], sorted=False, return_inverse=True)
    assert_equal(first_seen, ([30, 10, 20, 5], [0, 1, 0, 2, 3]))


@pytest.mark.parametrize("value", [3, 2.5, True, 1j, np.float32(2), [], (1, 1), [[], []], range(3)])
def test_scalars_and_sequences(value):
    assert_same(nbo.unique(value, **EVERYTHING), expected_unique(value))


def test_array_api_family():
    x = np.array([[nan, 1, -0.0], [1, nan, 0]])
    values, index, inverse, counts = expected_unique(x, equal_nan=False)
    assert_same(nbo.unique_values(x), values)
    for name, want in [
        ("unique_all", (values, index, inverse, counts)),
        ("unique_counts", (values, counts)),
        ("unique_inverse", (values, inverse)),
    ]:
        got = getattr(nbo, name)(x=x)
        assert type(got) is type(getattr(np, name)(x))
        assert_same(got, want)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ordered", [True, False])
def test_index_dtype(method, ordered):
    for x, axis in [(np.arange(90).repeat(2), None), (mixed_values((90, 2), "f8", 2), 0)]:
        values, *extras = expected_unique(x, axis, sorted=ordered)
        with forced(method):
            got = nbo.unique(x, **EVERYTHING, axis=axis, sorted=ordered, index_dtype="int32")
        assert_same(got, (values, *[extra.astype("i4") for extra in extras]))


def test_errors():
    with pytest.raises(TypeError, match="index_dtype must be int32 or int64, not uint8"):
        nbo.unique([1], index_dtype="u1")
    with pytest.raises(ValueError, match="int32 can't count 2147483648 items"):
        nbo.unique(np.broadcast_to(1, 2**31), return_counts=True, index_dtype=np.int32)
    for function in (nbo.unique, nbo.unique_consecutive):
        for x, axis in [([1], 1), ([[1]], -3), (1, 0)]:
            with pytest.raises(np.exceptions.AxisError):
                function(x, axis=axis)
        with pytest.raises(TypeError):
            function([[1]], axis=0.0)


def test_inference_needs_no_data():
    spec, int32 = Spec((None, 3), np.dtype("f4")), np.dtype("i4")
    params = EVERYTHING | {"equal_nan": True, "sorted": True, "index_dtype": int32}
    flat = UNIQUE.infer(spec, axis=None, **params)
    assert [s.shape for s in flat] == [(None,), (None,), (None, 3), (None,)]
    assert [s.dtype for s in flat] == [spec.dtype, int32, int32, int32]
    columns = UNIQUE.infer(spec, axis=1, **params)
    assert [s.shape for s in columns] == [(None, None), (None,), (3,), (None,)]


def expected_runs(x, axis):
    items = comparable(x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0))
    with np.errstate(invalid="ignore"):
        starts = [i == 0 or bool(np.any(items[i] != items[i - 1])) for i in range(len(items))]
    first, inverse = np.flatnonzero(starts), np.cumsum(starts, dtype=np.intp) - 1
    inverse = inverse.reshape(x.shape) if axis is None else inverse
    return np.take(x, first, axis), inverse, np.diff(first, append=len(items))


@given(st.data(), arrays(shapes.filter(len)), st.sampled_from(list(LAYOUTS)))
def test_consecutive(data, x, layout):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    x = x.repeat(data.draw(st.sampled_from([1, 2, 70])), axis=-1 if axis is None else axis)
    if x.size and x.dtype in ("i2", "f8", "c8"):
        x = LAYOUTS[layout](x)
    values, inverse, counts = expected_runs(x, axis)
    with forced("sort"), threads(3):
        assert_same(nbo.unique_consecutive(x, True, True, axis), (values, inverse, counts))
    assert_same(nbo.unique_consecutive(x, return_counts=True, axis=axis), (values, counts))
    assert_same(nbo.unique_consecutive(x, axis=axis), values)


def test_consecutive_scalar():
    assert_equal(nbo.unique_consecutive(5, True, True), ([5], 0, [1]))


class TestFallback:
    @pytest.fixture(autouse=True)
    def lenient(self, strict):
        with nbo.strict(False):
            yield

    @pytest.mark.parametrize("dtype", ["T", object, np.longdouble])
    def test_extras_are_kept(self, dtype):
        x = np.array([[3, 1], [3, 2]]).astype("U1" if dtype == "T" else dtype).astype(dtype)
        got = nbo.unique(x, **EVERYTHING, sorted=False, index_dtype="i4")
        assert_equal(got, (x.ravel()[[0, 1, 3]], [0, 1, 3], [[0, 1], [0, 2]], [2, 1, 1]))
        assert [extra.dtype for extra in got[1:]] == ["i4"] * 3
        assert_equal(nbo.unique(x), np.unique(x))
        with nbo.strict(), pytest.raises(nbo.FallbackError, match="unique has no kernel for dtype"):
            nbo.unique(x)

    def test_first_seen_columns(self):
        x = np.array([list("bab"), list("xyx")])
        got = nbo.unique(x, return_inverse=True, axis=1, sorted=False)
        assert_equal(got, (x[:, :2], [0, 1, 0]))

    def test_strings_that_have_no_order(self):
        x = np.array(["b", None, "a", None, "b"], np.dtypes.StringDType(na_object=None))
        assert nbo.unique(x, sorted=False).tolist() == ["b", None, "a"]
        assert nbo.unique(x, sorted=False, equal_nan=False).tolist() == ["b", None, "a", None]

    def test_masked_arrays_and_series(self):
        masked = np.ma.array([3, 9, 8, 3, 3, 1], mask=[0, 1, 1, 0, 0, 0])
        assert nbo.unique(masked).tolist() == [1, 3, None]
        assert nbo.unique(masked, sorted=False).tolist() == [3, None, 1]
        assert nbo.unique_consecutive(masked).tolist() == [3, None, None, 3, 1]
        assert nbo.unique(pd.Series([3, 1, 3]), sorted=False).tolist() == [3, 1]

    def test_consecutive(self):
        got = nbo.unique_consecutive([list("aa"), list("ba")], True, True)
        assert_equal(got, (list("aba"), [[0, 0], [1, 2]], [2, 1, 1]))
        got = nbo.unique_consecutive([list("aab"), list("ccc")], True, True, axis=1)
        assert_equal(got, ([list("ab"), list("cc")], [0, 0, 1], [2, 1]))
        assert nbo.unique_consecutive(np.array([], "U1")).shape == (0,)
