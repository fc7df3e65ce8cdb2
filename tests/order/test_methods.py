"""Each of the CPU's methods for order statistics, at the sizes where it takes over."""

import tracemalloc

import numpy as np
import pytest

from numbaops._core import keys, plans, sorting_network
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.quantiles import MEDIAN, Method
from numbaops._cpu import interface as cpu
from numbaops._cpu.order.select import brackets, long_slice, quickselect
from tests.support.op_table import BF16, LAYOUTS, sample
from tests.support.order_table import comparable
from tests.support.set_cases import spy

F8 = np.dtype("f8")
Q = np.array([0.9, 0, 0.5, 0.501, 1])
# By a network with loaded lanes and with gathered ones, by lines of either kind, and one by one.
SHAPES = [((25, 70), 0), ((70, 9), 1), ((700, 3, 21), 0), ((5, 3000), 1), ((131_073, 2), 0)]
PATTERNS = {
    "sorted": lambda n: np.arange(n),
    "falling": lambda n: -np.arange(n),
    "constant": lambda n: np.full(n, 3),
    "two-valued": lambda n: np.arange(n) % 2,
    "mostly-zero": lambda n: np.arange(n) * (np.arange(n) % 9 == 0),
    "pipes": lambda n: abs(np.arange(n) - n // 2),
    "powers": lambda n: 2.0 ** (np.arange(n) % 2000 - 1000),
    "all-gaps": lambda n: np.full(n, np.nan),
    "mostly-gaps": lambda n: np.where(np.arange(n) % 5000 == 7, np.arange(n), np.nan),
}


def bits(x):
    return np.ascontiguousarray(x).view(f"V{x.itemsize}")


def with_odd_bits(x):
    """Zeros and NaNs of both signs."""
    if x.dtype.kind in "fV":
        flip = sample(x.shape, bool, seed=3) & ((x == 0) | (x != x))
        x.view(f"u{x.itemsize}")[flip] ^= 1 << 8 * x.itemsize - 1
    return x


def check_sorts(x, axis):
    flat = x.ravel() if axis is None else x
    order = np.argsort(comparable(flat), axis or 0, stable=True)
    np.testing.assert_array_equal(cpu.order_along(x, axis), order, strict=True)
    got, want = cpu.sort_along(x, axis), np.take_along_axis(flat, order, axis or 0)
    assert got.dtype == want.dtype
    assert (bits(got) == bits(want)).all()
    length = flat.shape[axis or 0]
    kth = tuple(sorted({0, length // 3, length - 1 - length // 100}))
    moves = cpu.order_along(x, axis, kth)
    assert (np.sort(moves, axis or 0) == np.sort(order, axis or 0)).all()
    parted = cpu.sort_along(x, axis, kth)
    assert (np.sort(bits(parted), axis or 0) == np.sort(bits(want), axis or 0)).all()
    for found in (parted, np.take_along_axis(flat, moves, axis or 0)):
        pieces = np.split(comparable(found), [k + side for k in kth for side in (0, 1)], axis or 0)
        rejoined = np.concatenate([np.sort(piece, axis or 0) for piece in pieces], axis or 0)
        np.testing.assert_array_equal(rejoined, comparable(want))


def check_quantiles(x, axes, q=Q):
    """Methods that pick a value show a wrong rank, however close its neighbour is."""
    rows = np.moveaxis(comparable(x), axes, range(-len(axes), 0))
    rows = np.sort(rows.reshape(*rows.shape[: -len(axes)], -1))
    count, dtype = (rows == rows).sum(-1), x.dtype.newbyteorder("=")
    for skip_nan, side, rounding in [(True, "upper", np.ceil), (False, "lower", np.floor)]:
        options = {"method": Method("linear", side), "skip_nan": skip_nan, "dtype": dtype}
        flags, got = cpu.quantiles(x, q, axes=axes, **options)
        ranks = rounding(np.multiply.outer(q, count - 1)).astype(int)
        ranks = ranks if skip_nan else np.where(count < rows.shape[-1], -1, ranks)
        want = np.take_along_axis(rows[None], ranks[..., None], -1)[..., 0]
        np.testing.assert_array_equal(comparable(got), want)
        assert flags == EMPTY * (skip_nan and not count.all())


def check_ranks(x, axis):
    line = comparable(np.moveaxis(x, axis, 0)[:, -1] if x.ndim == 2 else x)
    ordered, place = np.sort(line), np.argsort(np.argsort(line, stable=True)) + 1
    low, high = ordered.searchsorted(line) + 1, ordered.searchsorted(line, "right")
    low, high = (np.where(line == line, end, place) for end in (low, high))
    dense = np.unique(low, return_inverse=True)[1] + 1
    wanted = {
        "average": (low + high) / 2,
        "min": low,
        "max": high,
        "dense": dense,
        "ordinal": place,
    }
    for ties, want in wanted.items():
        for skip_nan in (False, True):
            got = cpu.ranks(x, axis, ties=ties, skip_nan=skip_nan)
            got = np.moveaxis(got, axis, 0)[:, -1] if x.ndim == 2 else got
            np.testing.assert_array_equal(got, np.where(skip_nan & (line != line), np.nan, want))


@pytest.mark.parametrize("length", [1, 2, 3, 5, 8, 13, 16])
def test_networks_sort_every_sequence_of_bits(length):
    for wanted in (None, frozenset([length // 2])):
        rows = np.arange(1 << length) >> np.arange(length)[:, None] & 1
        want = np.sort(rows, axis=0)
        for lower, upper in sorting_network.comparators(length, wanted):
            rows[[lower, upper]] = np.sort(rows[[lower, upper]], axis=0)
        places = list(wanted or range(length))
        assert (rows[places] == want[places]).all()


@pytest.mark.parametrize(("shape", "axis"), SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_each_method(dtype, shape, axis):
    x = with_odd_bits(sample(shape, dtype, gaps=0.05))
    np.moveaxis(x, axis, -1)[0] = x.ravel()[x.ravel() == x.ravel()][0]
    check_sorts(x, axis)
    check_quantiles(x, (axis,))
    if x.ndim == 2:
        check_ranks(x, axis)


@pytest.mark.parametrize("dtype", ["?", "u1", "u8", "f2", BF16, "M8[s]", ">f4"], ids=str)
def test_other_dtypes(dtype):
    for shape in [(11, 70), (131_073,)]:
        x = sample(shape, np.dtype(dtype).newbyteorder("="), gaps=0.05)
        x = with_odd_bits(x).astype(dtype)
        check_sorts(x, 0)
        check_quantiles(x, (0,))


def test_complex_numbers():
    x = sample((40, 3), "c8", gaps=0.1)
    x[:4, 0] = complex(1, np.nan), complex(np.nan, 2), complex(0, np.nan), -0.0
    check_sorts(x, 0)
    check_sorts(x, None)
    check_ranks(sample((40, 3), "c8"), 0)
    _, got = cpu.quantiles(x, Q[2:3], axes=(0,), method=MEDIAN, skip_nan=True, dtype=x.dtype)
    np.testing.assert_allclose(got[0], np.nanmedian(x, axis=0), rtol=1e-6)


@pytest.mark.parametrize("layout", ["fortran", "rotated", "reversed", "cropped", "unaligned"])
@pytest.mark.parametrize("shape", [(6, 5, 37), (3, 600, 18)], ids=str)
def test_layouts(shape, layout):
    x = LAYOUTS[layout](with_odd_bits(sample(shape, "f4", gaps=0.02)))
    for axes in [(1,), (0, 1), (0, 2), (0, 1, 2)]:
        check_quantiles(x, axes)
    for axis in (1, None):
        check_sorts(x, axis)


@pytest.mark.parametrize("length", [511, 512, 513])
def test_the_longest_network_fits_its_memory(length):
    x = sample((length, 33), "f4", gaps=0.05)
    check_sorts(x, 0)
    check_quantiles(x, (0,))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("length", [3000, 200_003])
def test_patterns(length, pattern):
    x = PATTERNS[pattern](length).astype("f8")
    check_sorts(x, 0)
    for q in (Q, np.linspace(0, 1, 101)):
        check_quantiles(x, (0,), q)
    check_ranks(x, 0)


def test_input_that_defeats_every_sample_is_not_quadratic(monkeypatch):
    """The same code, interpreted, with the worst pivot each time."""
    passes = []

    def partition(keys, count, payload, bound):
        passes.append(count)
        keys[:count].sort()
        return int((keys[:count] <= bound).sum())

    for name, stand_in in {
        "_frames": lambda: np.zeros(quickselect._FRAME * quickselect._DEEPEST, int),
        "_choose_pivot": lambda keys, count, rank: keys[:count].max(),
        "_partition": partition,
        "advance": lambda array, count: array[count:],
        "only_if": lambda condition, array: None,
        "given": lambda array: False,
        "bit_length": lambda number: int(number).bit_length(),
    }.items():
        monkeypatch.setattr(quickselect, name, stand_in)
    keys = np.arange(5000, dtype="u8")[::-1] ** 5
    quickselect.partition_at(keys, keys.size, keys, [7], 1)
    assert keys[7] == 7**5
    assert len(passes) < 2 * 13 + 64


@pytest.mark.parametrize("dtype", ["f8", "f2", "i1"])
def test_a_bracket_that_misses_costs_only_time(dtype, monkeypatch):
    monkeypatch.setattr(brackets, "_SQUARED_DEVIATIONS", 0)
    # Plans hold the setting.
    monkeypatch.setattr(plans, "table", {})
    for seed in range(3):
        check_quantiles(sample((300_001,), dtype, seed, gaps=0.1), (0,))
    check_quantiles(sample((300_001,), dtype), (0,), np.linspace(0, 1, 30))


@pytest.mark.parametrize("spread", [0, 12])
@pytest.mark.parametrize("digits", [1, 3, 9])
def test_kept_keys_are_narrowed_again(spread, digits, monkeypatch):
    """Rounding makes ties. Without a spread, the sample is exact and only later brackets miss."""
    x = np.random.default_rng(0).standard_normal(1_000_000).round(digits)
    monkeypatch.setattr(brackets, "_SQUARED_DEVIATIONS", spread)
    monkeypatch.setattr(plans, "table", {})
    if not spread:
        # The first brackets are wide, since this sample has only a few keys.
        ends = keys.encode(np.sort(x)[::4000])[0]
        monkeypatch.setattr(brackets.sampling, "plan", lambda *_: (lambda _: ends.copy(), 250))
    with spy(brackets, "_narrowing") as passes:
        check_quantiles(x, (0,), np.array([0.7, 0.3]))
    assert passes.called or digits == 1


@pytest.mark.draft_kernels
@pytest.mark.parametrize("values", [2, 100])
def test_a_few_frequent_values_are_counted_and_not_kept(values):
    x = (np.random.default_rng(0).permutation(1_000_000) % values).astype("i1")
    for q in ([0.5], [0.9, 0.305, 0.3]):
        with spy(long_slice, "_without_brackets") as others:
            check_quantiles(x, (0,), np.array(q))
        assert values > 2 or not others.called


@pytest.mark.parametrize("pattern", ["pipes", "mostly-zero", "two-valued"])
@pytest.mark.parametrize("levels", [1, 101])
def test_a_mapped_file_is_not_copied(levels, pattern, tmp_path):
    x = np.memmap(tmp_path / "values", "f8", "w+", shape=4_000_000)
    x[:] = PATTERNS[pattern](x.size)
    q = np.linspace(0.5, 1, levels)
    options = {"axes": (0,), "method": Method("lower"), "skip_nan": False, "dtype": F8}
    want = np.quantile(x, q, method="lower")
    cpu.quantiles(np.asarray(x), q, **options)
    tracemalloc.start()
    _, got = cpu.quantiles(np.asarray(x), q, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(got, want)
    assert peak < x.nbytes / 8


def test_partitions_are_the_same_on_any_number_of_threads(threads):
    x, found = sample((40, 5000), "f4"), set()
    for count in (1, 2, 5):
        threads(count)
        found.add(cpu.order_along(x, 1, (4990,)).tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("skip_nan", [False, True])
def test_weights(skip_nan):
    x = LAYOUTS["rotated"](sample((30, 7, 20), "f8", gaps=0.002))
    weights = abs(sample(x.shape, "f8", seed=1))
    options = {"method": Method("inverted_cdf"), "skip_nan": skip_nan, "dtype": F8}
    function = np.nanquantile if skip_nan else np.quantile
    flags, got = cpu.quantiles(x, Q, weights, axes=(0,), **options)
    assert flags == 0
    np.testing.assert_array_equal(got, function(x, Q, 0, method="inverted_cdf", weights=weights))
    weights[:, 2, 3] = 0
    assert cpu.quantiles(x, Q, weights, axes=(0,), **options)[0] == FLOAT_ERROR


@pytest.mark.parametrize("layout", ["reversed", "cropped", "every-seventh"])
def test_a_long_slice_with_infinities_in_any_layout(layout):
    x = sample((301, 299), "f4", gaps=0.01)
    x[:2, :5] = [[np.inf], [-np.inf]]
    check_quantiles(LAYOUTS[layout](x), (0, 1), np.array([0, 0.3, 1]))
