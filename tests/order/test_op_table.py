"""The table of order statistics on both back ends. Each row meets a share of the dtypes."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._core.quantiles import METHODS
from tests.reductions.test_properties import views
from tests.support.op_table import BF16, LAYOUTS, sample
from tests.support.order_table import ROWS, TABLE, TIES
from tests.support.strategies import given, hnp, st

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")


def check(name, x, place=nbo.to_host, **kwargs):
    row, held = TABLE[name], place(x)
    got = row(held, **kwargs)
    assert nbo.to_host(held).tobytes() == x.astype(held.dtype).tobytes()
    if isinstance(held, np.ndarray):
        assert isinstance(got, np.ndarray) == bool(got.ndim)
        assert not np.shares_memory(got, held)
    row.check(nbo.to_host(got), x.astype(held.dtype, copy=False), **kwargs)


def sampled_dtypes():
    """Rows that share their kernels share out the dtypes."""
    for first, last in [(0, 2), (2, 6), (6, 10), (10, 12)]:
        rows = ROWS[first:last]
        for turn, dtype in enumerate(rows[0].dtypes):
            name = rows[turn % len(rows)].name
            yield pytest.param(name, dtype, turn // len(rows) % 2, id=f"{name}-{dtype}")


@pytest.mark.parametrize("name", TABLE)
def test_float64_on_each_axis(name, place):
    x = TABLE[name].sample((4, 6, 5), "f8")
    for axis in TABLE[name].axes(3):
        check(name, x, place, axis=axis)


@pytest.mark.parametrize(("name", "dtype", "axis"), list(sampled_dtypes()))
def test_dtypes(name, dtype, axis, place):
    check(name, TABLE[name].sample((10, 17), dtype), place, axis=axis)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["nanmedian", "sort", "argsort", "nanrankdata"])
def test_layouts(name, layout, place):
    x = LAYOUTS[layout](TABLE[name].sample((6, 9), "f8"))
    for axis in (None, 0, 1):
        check(name, x, place, axis=axis)


@pytest.mark.parametrize("method", METHODS)
def test_methods_at_every_count(method, place):
    x = sample((12, 12), "f8")
    x[np.triu_indices(12)] = nan
    q = [0, 0.1, 0.125, 0.25, 1 / 3, 0.5, 0.7, 0.75, 0.999, 1]
    check("nanquantile", x, place, q=q, axis=1, method=method)


@pytest.mark.parametrize("method", TIES)
def test_ties(method, place):
    x = np.array([[2, nan, 0.0, 2, -0.0, nan, 2, inf], [5, 5, 5, 5, 5, 5, 5, 5]])
    for name in ("rankdata", "nanrankdata"):
        check(name, x, place, axis=1, method=method)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", BF16, "f8", "c8", "M8[s]"], ids=str)
def test_descending_is_stable_with_gaps_last(dtype, place):
    x = sample((3, 20), dtype, gaps=0.2)
    for name in ("sort", "argsort"):
        check(name, x, place, descending=True)


def test_one_gap_spoils_only_its_own_slice(place):
    x = np.array([[1, nan, 3], [4, 6, 5], [nan, nan, nan]])
    for name in ("median", "nanmedian", "quantile", "nanquantile"):
        check(name, x, place, axis=1, keepdims=True)


@pytest.mark.parametrize("name", TABLE)
def test_one_value_and_no_slices(name, place):
    row, kth = TABLE[name], {"kth": 0} if "partition" in name else {}
    if name not in ("sort", "partition"):
        assert nbo.to_host(row(place(np.array(7.0)), **kth)).ravel()[0] in (0, 1, 7)
    shape = nbo.to_host(row(place(np.ones((0, 3))), axis=1)).shape
    assert shape == tuple(0 if n == 7 else n for n in row(np.ones((7, 3)), axis=1).shape)


def test_an_infinity_outweighs_only_when_it_has_a_share(place):
    x = np.array([[2, inf, 7], [-inf, 1, 2], [-inf, -inf, inf], [inf, inf, inf]])
    assert nbo.to_host(nbo.quantile(place(x[0]), 0.5)) == 7
    check("quantile", x, place, q=[0, 0.25, 0.5, 0.75, 1], axis=1)
    check("median", x[:, :2], place, axis=1)


@pytest.mark.parametrize("dtype", ["i1", "i8", "u8", "f2", "f4", "f8"])
def test_interpolation_spans_the_whole_range(dtype, place):
    info = np.finfo(dtype) if "f" in dtype else np.iinfo(dtype)
    tiny = info.smallest_subnormal if "f" in dtype else 1
    x = np.array([[info.min, info.max], [info.max] * 2, [info.min] * 2, [tiny, 4 * tiny]], dtype)
    check("quantile", x, place, q=0.25, axis=1)
    check("median", x, place, axis=1)


def test_cases_that_other_libraries_get_wrong(place):
    def run(name, x, *args, **kwargs):
        return nbo.to_host(getattr(nbo, name)(place(x), *args, **kwargs)).tolist()

    assert run("quantile", np.array([-100, 100], "i1"), 0.25) == -50
    assert run("median", np.full(2, 3e38, "f4")) == np.float32(3e38)
    assert run("argsort", np.array([4, 1] * 10))[:5] == [1, 3, 5, 7, 9]
    assert run("rankdata", np.array([-(2**63) + 1, -(2**63), 5])) == [2, 1, 3]
    assert run("rankdata", np.array([2**64 - 1, 2**64 - 2, 5], "u8")) == [3, 2, 1]
    weighted = {"weights": place([1, 3, 2]), "method": "inverted_cdf"}
    assert run("nanquantile", [[1, nan, 9], [4, 6, nan]], 0.5, axis=1, **weighted) == [9, 6]


@pytest.mark.parametrize("axis", [None, 0, 2, (2, 0)])
def test_whole_weights_repeat_their_values(axis, place):
    x, rng = sample((4, 3, 5), "f8", gaps=0.1), np.random.default_rng(0)
    axes = list(range(3) if axis is None else np.ravel(axis))
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    along = rng.integers(1, 4, rows.shape[-len(axes) :])
    along.flat[0] = 0
    how = {"q": [0, 0.3, 0.5, 1], "method": "inverted_cdf"}
    repeated = rows.reshape(*rows.shape[: -len(axes)], -1).repeat(along.ravel(), -1)
    want = np.nanquantile(repeated, axis=-1, **how)
    full = np.moveaxis(np.broadcast_to(along, rows.shape), range(-len(axes), 0), axes)
    for weights in (along, full):
        got = nbo.nanquantile(place(x), axis=axis, weights=place(weights), **how)
        assert_array_equal(nbo.to_host(got), want, strict=True)


def test_bad_weights(place):
    x, how = place([1.0, 2, nan]), {"q": 0.5, "method": "inverted_cdf"}
    for weights in ([1, -1, 1], [1, -1, nan]):
        with pytest.raises(ValueError, match="non-negative"):
            nbo.nanquantile(x, weights=place(weights), **how)
    for weights in ([0.0, 0, 1], [1, inf, 1], [nan, 1, 1]):
        with pytest.raises(ValueError, match="NaN, inf or were all zero"):
            nbo.nanquantile(x, weights=place(weights), **how)
    assert nbo.to_host(nbo.nanquantile(x, weights=place([1, 2, nan]), **how)) == 2


def test_out_and_empty_slices(place):
    x, out = sample((5, 4), "f8"), place(np.zeros((2, 1, 4)))
    assert nbo.quantile(place(x), [0.2, 1], 0, out, keepdims=True) is out
    TABLE["quantile"].check(nbo.to_host(out), x, q=[0.2, 1], axis=0, keepdims=True)
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        nbo.nanquantile(place(x[:0]), [0.2, 1], 0, out, keepdims=True)
    assert np.isnan(nbo.to_host(out)).all()


@given(st.data())
def test_any_view_along_any_axis(data):
    row = data.draw(st.sampled_from([TABLE[x] for x in ("nanpercentile", "sort", "argsort")]))
    x = data.draw(views(row))
    x = x[(slice(6),) * x.ndim]
    axes = hnp.valid_tuple_axes(x.ndim) if "q" in row.required else st.integers(-x.ndim, x.ndim - 1)
    check(row.name, x, axis=data.draw(st.none() | axes))


@given(
    hnp.arrays("f8", st.integers(1, 12)),
    st.lists(st.floats(0, 1), min_size=1, max_size=4).map(sorted),
)
def test_any_floats_give_exact_quantiles_that_never_fall(x, q):
    check("nanquantile", x, q=q)
    found = nbo.nanquantile(x, q)
    assert not (found[1:] < found[:-1]).any()


@given(st.data())
def test_any_places_partition(data):
    x = data.draw(hnp.arrays("f8", st.integers(1, 40)))
    kth = data.draw(st.lists(st.integers(-x.size, x.size - 1), min_size=1, max_size=4))
    check("partition", x, kth=kth)
    check("argpartition", x, kth=kth)
