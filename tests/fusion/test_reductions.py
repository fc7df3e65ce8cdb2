"""A fused reduction has the bits, layout and warnings of ours on the temporary."""

import tracemalloc

import numpy as np
import pytest

import numbaops as nbo
from numbaops._cpu import scans
from numbaops._cpu.fusion import slabs
from numbaops._cpu.threads import pool
from tests.fusion.comparison import described, kernels, outcome

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]


def values(*shape, dtype=np.float64):
    rng = np.random.default_rng(sum(shape))
    return (rng.standard_normal(shape) * 10 ** rng.uniform(-3, 3, shape)).astype(dtype)


def assert_as_plain(function, *args, is_fused=True):
    expected = outcome(function, *args)
    assert expected[0][0] in (np.ndarray, np.float64, np.float32, np.int64, tuple)
    assert outcome(nbo.fuse(function), *args) == expected
    assert ("stored" not in outcome(kernels, function, *args)[0][1][0][1]) == is_fused


@pytest.mark.parametrize(
    ("first", "second", "axis", "is_fused"),
    [
        (values(300_001), values(300_001)[::-1], None, True),
        (values(700, 300), values(300), 0, True),
        (values(700, 300), values(700, 1), 1, True),
        (values(300, 700).T, values(300, 700).T, 1, True),
        # Kept loops that the temporary would merge, with rows shorter than the lanes.
        (values(200, 1, 16), values(10, 16), 2, True),
        # The small operand is transposed first.
        (values(300, 1, 16), values(32, 16), 2, True),
        (values(90, 30, 7), values(30, 1), 0, True),
        (values(20_000, 3), values(20_000, 3), 0, True),
        # Here one kernel can't follow the temporary's loops, so it is made in slabs.
        (values(200_003, 3), values(3), 0, True),
        (values(900, 701)[:, 1:], values(900, 700), None, True),
        (values(900, 700).T, values(900), None, True),
        (values(300, 50, 40), values(40), (1, 2), True),
        # A slab would be half of this one.
        (values(2, 300, 700), values(700), None, False),
    ],
)
def test_sums_in_any_layout(first, second, axis, is_fused, monkeypatch):
    monkeypatch.setattr(slabs, "_BYTES_PER_THREAD", 1 << 12)
    assert_as_plain(lambda a, b: nbo.sum(a - b, axis), first, second, is_fused=is_fused)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: nbo.nanmean((a - b) ** 2, axis=0),
        lambda a, b: nbo.nanstd(a - b, axis=1, ddof=1, keepdims=True),
        lambda a, b: nbo.nanargmax(a - b, axis=1),
        lambda a, b: nbo.sum(a - b, axis=0, where=np.arange(150) % 2 == 0),
        lambda a, b: nbo.nanmean(a - b, axis=0, weights=np.arange(40)),
        lambda a, b: nbo.count_nonzero(a[:, 1:] > b[:, 1:]),
        lambda a, b: nbo.nansum(np.log(a)),
        lambda a, b: nbo.nancumsum(a - b, axis=0),
        lambda a, b: nbo.cumsum(a > b),
        lambda a, b: nbo.reduce_by(a - b, np.arange(40) % 3, "nanmean", axis=0).values,
        lambda a, b: nbo.reduce_by(np.sin(a), np.arange(40) % 3, "nansum", axis=0).values,
        lambda a, b: nbo.reduce_by(a - b, np.arange(6000).reshape(40, -1) % 7, "nansum").values,
    ],
)
def test_each_kind_of_consumer(function):
    a, b = values(2, 40, 150, dtype=np.float32)
    a[::3, ::5] = a[:, 7] = np.nan
    assert_as_plain(function, a, b)


@pytest.mark.parametrize("name", ["nanargmax", "nanmean"])
def test_slabs_keep_positions_and_masks_in_step(name, monkeypatch):
    monkeypatch.setattr(slabs, "_BYTES_PER_THREAD", 1 << 12)
    options = {"where": values(1500, 700) > 0} if name == "nanmean" else {}
    function = getattr(nbo, name)
    assert_as_plain(lambda a, b: function(a - b, **options), values(1500, 700), values(700))


@pytest.mark.parametrize(("groups", "is_fused"), [(7, True), (20_000, False)])
def test_numpys_loops_get_batches_in_a_reduction_by_few_labels(groups, is_fused, monkeypatch):
    monkeypatch.setattr(pool, "width", lambda: 8)
    a, labels = values(100_003)[::-1], np.random.default_rng(0).integers(0, groups, 100_003)
    assert_as_plain(
        lambda a: nbo.reduce_by(np.log(a), labels, "nansum").values, a, is_fused=is_fused
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_an_element_in_no_group_still_warns(axis):
    a, labels = np.ones((32, 32)), np.repeat([0, 9], 16)
    a[-1, -1] = 0
    assert_as_plain(lambda a: nbo.reduce_by(1 / a, labels, "sum", axis=axis, groups=[0]).values, a)


def test_only_the_result_overflows():
    large = np.array([1e308, 1e308, -1e308, -1e308, 1.0] * 40)
    assert_as_plain(lambda a: nbo.mean(a - 1), large)
    assert_as_plain(lambda a: nbo.sum(abs(a)), large)


@pytest.mark.parametrize("function", [lambda a: nbo.cumsum(a - 1), lambda a: nbo.cumsum(np.sin(a))])
def test_a_scan_in_segments_needs_only_its_output(function, monkeypatch):
    monkeypatch.setattr(scans, "_FEWEST_CUT", 0)
    assert_as_plain(function, values(70_000, dtype=np.float32))


def test_a_scan_that_starts_again_gets_its_input_again():
    large = np.array([1e308, 1e308, -1e308, -1e308, 1.0] * 4)
    assert_as_plain(lambda a: nbo.cumsum(np.fmin(a, np.inf)), large, is_fused=False)


def test_numpys_spellings_are_ours():
    a = values(40, 150, dtype=np.float32)
    found = nbo.fuse(lambda a: (np.sum(a - 1, 0), (a - 1).sum(axis=0), a.sum(0)))(a)
    assert described(found) == described((*[nbo.sum(a - 1, 0)] * 2, nbo.sum(a, 0)))


def test_a_costly_result_with_a_name_is_computed_once():
    def softmax(x):
        powers = np.exp(x - np.max(x, axis=1, keepdims=True))
        return powers / np.sum(powers, axis=1, keepdims=True)

    assert "".join(kernels(softmax, values(40, 150))).count("exp") == 1


def test_no_temporary_is_made():
    function, (a, b) = nbo.fuse(lambda a, b: np.nanmean((a - b) ** 2, 0)), values(2, 500, 400)
    function(a, b)
    tracemalloc.start()
    try:
        function(a, b)
        assert tracemalloc.get_traced_memory()[1] < a.nbytes / 10
    finally:
        tracemalloc.stop()
