"""The drivers take any reducer: one whose merge doesn't commute, and any in a scan."""

from dataclasses import dataclass

import numba
import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls.common.backends import on_both
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task
from numbaops._calls.scans import Scan
from numbaops._core import dtypes
from numbaops._core.dispatch import apply
from numbaops._core.op import Op
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import ArgExtreme
from numbaops._core.reducers.moments import WeightedMean
from numbaops._core.reducers.variances import Variance
from numbaops._cpu.reductions import njit
from tests.support.op_table import LAYOUTS, sample

F8, I8, U8 = map(np.dtype, ("f8", "i8", "u8"))
BASE = 0x9E37_79B9_7F4A_7C15


@dataclass(frozen=True)
class Digest(Reducer):
    """A polynomial hash, which any two elements out of order would change."""

    def start(self):
        return np.uint64(0), np.uint64(1)

    def step(self, block, value, *more):
        return self.merge(block, (value.astype(np.uint64), np.uint64(BASE)))

    def merge(self, earlier, later):
        return earlier[0] + earlier[1] * later[0], earlier[1] * later[1]

    def finish(self, state, *settings):
        return state[0]


@dataclass(frozen=True)
class First(Reducer):
    """It may stop early, but not because a later part has found a value."""

    def start(self):
        return (np.float64(np.nan),)

    def step(self, block, value, *more):
        return self.merge(block, (value,))

    def merge(self, earlier, later):
        return (np.where(np.isnan(earlier[0]), later[0], earlier[0]),)

    def finish(self, state, *settings):
        return state[0]

    def decided(self, state):
        return ~np.isnan(state[0])


DIGEST = Reduction(np.sum, lambda types: Task(types.make(Digest)))
FIRST = Reduction(np.sum, lambda types: Task(types.make(First)))
DIGESTS = Scan(np.cumsum, lambda types: Task(types.make(Digest)))
POSITIONS = Scan(np.cumsum, lambda types: Task(types.make(ArgExtreme)))


def reduced(op, x, axes, dtype=U8):
    return nbo.to_host(
        apply(op, (x, None, None), {"axis": axes, "keepdims": False, "dtype": dtype})
    )


def terms(x, axes):
    """The elements of each slice in C order, along the last axis, times the powers of the base."""
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    rows = rows.reshape(*rows.shape[: -len(axes)], -1)
    return rows * np.cumprod(np.array([1] + [BASE] * (rows.shape[-1] - 1), U8))


@pytest.mark.parametrize("layout", ["c", "fortran", "reversed", "cropped"])
@pytest.mark.parametrize("axes", [(0,), (2,), (0, 2), (0, 1, 2)], ids=str)
def test_elements_arrive_in_c_order(axes, layout, place):
    x = sample((9, 5, 41), U8)
    np.testing.assert_array_equal(
        reduced(DIGEST, place(LAYOUTS[layout](x)), axes), terms(x, axes).sum(-1)
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300_001, 1), (70_001, 3), (3, 70_001), (700, 500)], ids=str)
def test_parts_merge_in_order(shape, order):
    x = sample(shape, U8).copy(order)
    for axes in [(0,), (1,), (0, 1)]:
        np.testing.assert_array_equal(reduced(DIGEST, x, axes), terms(x, axes).sum(-1))


@pytest.mark.cuda
@pytest.mark.parametrize("shape", [(20_003, 1), (5000, 3)], ids=str)
def test_parts_merge_in_order_on_a_gpu(shape):
    x = sample(shape, U8)
    held, want = nbo.to_device(x), terms(x, (0,))
    np.testing.assert_array_equal(reduced(DIGEST, held, (0,)), want.sum(-1))
    prefixes = apply(DIGESTS, (held,), {"axis": 0, "dtype": U8})
    np.testing.assert_array_equal(nbo.to_host(prefixes), want.cumsum(-1).T)


def test_a_later_part_decides_nothing(threads):
    threads(4)
    x = np.arange(2_000_000.0)
    x[:400_000] = np.nan
    assert {float(reduced(FIRST, x, (0,), F8)) for _ in range(20)} == {400_000}


def test_in_chunks():
    da = pytest.importorskip("dask.array")
    x = sample((30, 45), U8)
    lazy = da.from_array(x, (4, 4))
    for axes in [(1,), (0, 1)]:
        np.testing.assert_array_equal(reduced(DIGEST, lazy, axes), terms(x, axes).sum(-1))
    prefixes = apply(DIGESTS, (lazy,), {"axis": 1, "dtype": U8})
    np.testing.assert_array_equal(prefixes, terms(x, (1,)).cumsum(-1))
    positions = apply(POSITIONS, (lazy,), {"axis": 1, "dtype": I8})
    np.testing.assert_array_equal(positions, running_argmax(x, 1))


def test_in_users_kernels():
    x = np.asfortranarray(sample((7, 45), U8))
    digest = njit.whole_array(Digest(U8, U8), (), numba.typeof(x), None)
    assert numba.njit(digest)(x) == terms(x, (0, 1)).sum()


def _accumulate(backend, *inputs, fold, settings, axes):
    out = backend.empty_like(inputs[0], dtype=fold.result, order="C", shape=None)
    backend.accumulate(fold, inputs, settings, axes, [out])
    return out


ACCUMULATE = Op("accumulate", None, *on_both(_accumulate))


def scanned(fold, inputs, axes, *settings):
    params = {"fold": fold, "settings": tuple(map(np.array, settings)), "axes": axes}
    return nbo.to_host(apply(ACCUMULATE, inputs, params))


def running_argmax(x, axis):
    is_record = np.diff(np.maximum.accumulate(x, axis), axis=axis, prepend=x.dtype.type(0)) != 0
    return np.maximum.accumulate(is_record * np.indices(x.shape)[axis], axis)


def check_scans(shape, axis, place):
    x, weights = sample(shape, F8, gaps=0.1), abs(sample(shape[-1:], F8, seed=1)) + 1
    mask = sample(shape, bool, seed=2)
    valid = mask & ~np.isnan(x)
    values = np.where(valid, x, 0).astype(np.longdouble)

    def sums(terms):
        return terms.cumsum(axis).reshape(shape)

    axes, count = (0, 1) if axis is None else (axis,), sums(valid)
    with np.errstate(all="ignore"):
        mean = np.where(count >= 3, sums(values * weights) / sums(valid * weights), np.nan)
        variance = (sums(values**2) - sums(values) ** 2 / count) / (count - 1)
    got = scanned(WeightedMean(F8, F8, True, True), tuple(map(place, (x, weights, mask))), axes, 3)
    np.testing.assert_allclose(got, mean, atol=1e-11)
    got = scanned(Variance(F8, F8, True, True), (place(x), place(mask)), axes, 1.0)
    np.testing.assert_allclose(got, np.where(count > 1, variance, np.nan), atol=1e-11)

    rising = np.arange(x.size, dtype=U8).reshape(shape) * mask + 1
    want = running_argmax(rising.ravel(), 0) if axis is None else running_argmax(rising, axis)
    got = scanned(ArgExtreme(U8, dtypes.INT64), (place(rising),), axes)
    np.testing.assert_array_equal(got, want.reshape(shape))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_scans_take_settings_masks_weights_and_the_index(axis, place):
    check_scans((70, 37), axis, place)


@pytest.mark.parametrize(
    ("shape", "axis"), [((50_001, 3), 0), ((1, 140_001), 1), ((701, 300), None)]
)
def test_scans_in_segments(shape, axis):
    check_scans(shape, axis, np.asarray)
    x, axes = sample(shape, U8), (0, 1) if axis is None else (axis,)
    want = terms(x, axes).cumsum(-1)
    np.testing.assert_array_equal(
        scanned(Digest(U8, U8), (x,), axes), want.T if axis == 0 else want.reshape(shape)
    )
