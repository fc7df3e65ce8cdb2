"""The CPU's kernels for masks, integer indices and `nonzero` give NumPy's own results."""

import numpy as np
import pytest

from numbaops._cpu import interface as cpu
from numbaops._cpu.indexing import bitmap, thresholds
from numbaops._cpu.pointers import launch
from tests.support.op_table import LAYOUTS

pytestmark = pytest.mark.draft_kernels

DTYPES = ["?", "f2", "f4", "f8", "M8[s]", "c16", "S3", "U11", "i2,f4,i2"]
LENGTHS = [1, 2, 3, 9, 70, 140]
ALL = slice(None)


@pytest.fixture(autouse=True)
def small_input_is_taken(monkeypatch, threads):
    monkeypatch.setattr(thresholds, "FEWEST_PICKS", 0)
    monkeypatch.setattr(thresholds, "FEWEST_BYTES", 0)
    monkeypatch.setattr(launch, "_MIN_CHUNK", 64)
    threads(3)


def random_bits(rng, shape, dtype):
    dtype = np.dtype(dtype)
    top = 2 if dtype.kind == "b" else 256
    return rng.integers(top, size=(*shape, dtype.itemsize), dtype="u1").view(dtype)[..., 0]


def in_any_layout(rng, x, may_broadcast=True):
    """`x` with its axes in a random order in memory, and then in one of the usual layouts."""
    if may_broadcast and rng.random() < 0.1:
        return np.broadcast_to(x.take([0], rng.integers(x.ndim)), x.shape)
    order = rng.permutation(x.ndim) if rng.random() < 0.5 else np.arange(x.ndim)
    return LAYOUTS[rng.choice(list(LAYOUTS))](x.transpose(order)).transpose(np.argsort(order))


def random_array(rng):
    shape = rng.choice(LENGTHS, rng.integers(1, 5)).tolist()
    if np.prod(shape) > 40_000:
        return random_array(rng)
    return in_any_layout(rng, random_bits(rng, shape, rng.choice(DTYPES)))


def random_mask(rng, x):
    """A mask with at least one hit, and the first axis that it spans."""
    axis = int(rng.integers(x.ndim))
    mask = rng.random(x.shape[axis : rng.integers(axis, x.ndim) + 1]) < rng.choice([0, 0.5, 1])
    mask.flat[rng.integers(mask.size)] = True
    return in_any_layout(rng, mask, may_broadcast=False), axis


def assert_identical(got, want):
    def facts(x):
        return type(x), x.dtype, x.shape, x.strides, x.flags.owndata, x.flags.writeable

    assert facts(got) == facts(want)
    assert got.tobytes() == want.tobytes()


def generators(count=400):
    return map(np.random.default_rng, range(count))


def test_reading_through_a_mask():
    for rng in generators():
        x = random_array(rng)
        mask, axis = random_mask(rng, x)
        assert_identical(cpu.get_masked(x, mask, axis), x[*[ALL] * axis, mask])


def test_writing_through_a_mask():
    for rng in generators():
        x = random_array(rng)
        if not x.flags.writeable:
            continue
        mask, axis = random_mask(rng, x)
        want, key = x.copy(), (*[ALL] * axis, mask)
        shape = want[key].shape[rng.integers(x.ndim + 1) :]
        values = random_bits(rng, [n if rng.random() < 0.8 else 1 for n in shape], x.dtype)
        want[key] = values = in_any_layout(rng, values) if shape else values
        assert cpu.set_masked(x, mask, values, axis) is x
        assert x.tobytes() == want.tobytes()


def test_indexing_by_integers():
    for rng in generators():
        x = random_array(rng)
        axis = int(rng.integers(x.ndim))
        shape = rng.choice(
            [1, 2, 17, 150 if x.size > 4 else 3],
            1 + (x.size < 500) * rng.integers(2) + (x.size < 5),
        )
        indices = rng.integers(-x.shape[axis], x.shape[axis], shape, rng.choice(["i2", "i8"]))
        indices = in_any_layout(rng, indices)
        if indices.ndim < 3 or 1 not in indices.shape or indices.flags.c_contiguous:
            assert_identical(cpu.get_indexed(x, indices, axis), x[*[ALL] * axis, indices])
        assert_identical(cpu.take_indexed(x, indices, axis - x.ndim), x.take(indices, axis))


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f8", "c8"])
def test_positions_of_what_is_not_zero(dtype):
    specials = {"f": [-0.0, np.nan, 1e-7], "c": [-0.0, 1j, np.nan]}.get(
        np.dtype(dtype).kind, [-128]
    )
    for rng in generators(40):
        x = rng.choice([0, 1, *specials], random_array(rng).shape).astype(dtype)
        x.flat[-1] = 1
        x = in_any_layout(rng, x, may_broadcast=False)
        for got, want in zip(cpu.nonzero(x), np.nonzero(x), strict=True):
            assert_identical(got, want)
        assert_identical(cpu.flatnonzero(x), np.flatnonzero(x))
        assert_identical(cpu.argwhere(x), np.argwhere(x))


def test_any_byte_but_zero_is_true():
    mask = np.arange(256, dtype="u1").view(bool)
    for view in (mask, mask[::-1]):
        assert cpu.get_masked(np.arange(256), view).size == 255


@pytest.mark.parametrize("index", [50, -51, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_index_out_of_range_raises(index, axis):
    indices = np.arange(1000) % 100 - 50
    indices[777] = index
    with pytest.raises(IndexError, match="size 50"):
        cpu.get_indexed(np.ones((50, 50)), indices, axis)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("f4", 0), ("f4", np.nan), ("i4", 2.9), ("?", 5), ("U2", "abc"), ("f4", np.arange(5.0))],
)
def test_values_are_cast_as_numpy_casts_them(dtype, values):
    (x, want), mask = np.ones((2, 10), dtype), np.arange(10) % 2 == 0
    want[mask] = values
    assert cpu.set_masked(x, mask, values) is x
    assert x.tobytes() == want.tobytes()


def test_assignments_that_numpy_must_judge_change_nothing():
    x, mask = np.arange(10, dtype="u1"), np.arange(10) % 2 == 0
    for values in (300, -1, np.nan, 1j, None, "5", [1] * 5, x[:5], np.ones(4, "u1"), np.ones(5)):
        assert cpu.set_masked(x, mask, values) is None
    assert x.tolist() == list(range(10))
    records = np.zeros(10, "i4,i4,i4")[["f0", "f2"]]
    overlapping = np.lib.stride_tricks.as_strided(np.zeros(10), strides=(4,))
    for target in (LAYOUTS["read-only"](x), overlapping, records, mask, np.zeros(10, object)):
        assert cpu.set_masked(target, mask, np.ones((), target.dtype)) is None
    assert cpu.set_masked(np.zeros(10, "f4"), mask, 1e300) is None


def test_what_no_kernel_takes_is_declined():
    x, mask, indices = np.arange(10), np.arange(10) % 2 == 0, np.arange(3)
    for array in (x.astype(object), x.astype("T"), np.ma.array(x), x[:0]):
        assert cpu.get_masked(array, mask) is cpu.nonzero(array) is None
        assert cpu.take_indexed(array, indices) is None
    for key in (mask[1:], mask[:, None], np.array(True), x):
        assert cpu.get_masked(x, key) is None
    for key in (mask, indices / 2, indices[:0], np.array(1)):
        assert cpu.get_indexed(x, key) is None


def test_calls_that_numpy_does_as_quickly_are_declined(monkeypatch, threads):
    monkeypatch.undo()
    threads(1)
    x = np.random.default_rng(0).integers(100, size=1 << 20)
    assert cpu.get_masked(x, x < 50) is not None
    assert cpu.get_masked(x[:1000], x[:1000] < 50) is None
    assert cpu.get_masked(x, x >= 0) is cpu.get_indexed(x, x) is cpu.nonzero(x < 50) is None
    threads(2)
    assert_identical(cpu.take_indexed(x.reshape(4, -1), x), x[x])


def test_a_mask_that_changes_after_it_was_counted_is_not_read_again(monkeypatch):
    def pack_and_change(mask, *others, pack=bitmap.pack):
        bits = pack(mask, *others)
        mask[:] = True
        return bits

    monkeypatch.setattr(bitmap, "pack", pack_and_change)
    x = np.arange(3000)
    assert_identical(cpu.get_masked(x, x % 3 == 0), x[::3].copy())
    assert_identical(cpu.flatnonzero(x % 3 == 0), np.flatnonzero(x % 3 == 0))
