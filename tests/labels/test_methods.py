"""Each of the CPU's drivers for folds by label, against the plain fold of each group."""

import numpy as np
import pytest

from numbaops._core import plans
from numbaops._core.fold import EMPTY
from numbaops._core.group_codes import Coded
from numbaops._core.quantiles import Method
from numbaops._core.reducers.extremes import ArgExtreme
from numbaops._core.reducers.higher_moments import StandardizedMoment
from numbaops._core.reducers.moments import WeightedMean
from numbaops._core.reducers.sums import Sum
from numbaops._core.reducers.variances import Variance
from numbaops._cpu import interface as cpu
from numbaops._cpu.labels import drivers, reduce
from tests.reductions.test_custom_reducers import F8, I8, U8, Digest
from tests.support.op_table import LAYOUTS, sample


def scattered(shape, count):
    return np.random.default_rng(0).integers(-1, count, shape)


def in_runs(shape, count):
    return np.resize(scattered(40, count).repeat(37), shape)


# The array's shape and layout, the reduced axes, the codes, and the driver for lists that suits
# them. None stands for the table.
CASES = {
    "rows": ((90, 2500), "c", (0,), scattered, drivers.by_rows),
    "narrow-rows": ((3, 900, 5), "c", (1,), scattered, drivers.by_rows),
    "broken-rows": ((9, 11, 20), "cropped", (0, 1), scattered, drivers.by_rows),
    "runs": ((5, 30, 70), "c", (1, 2), in_runs, drivers.by_runs),
    "broken-runs": ((6, 5, 300), "c", (0, 2), in_runs, drivers.by_runs),
    "table": ((5, 3000), "c", (1,), scattered, None),
    "parts": ((140_001,), "reversed", (0,), scattered, None),
    "parts-of-rows": ((301, 2, 500), "fortran", (0, 2), in_runs, None),
    "one-member": ((1, 3), "c", (0,), scattered, None),
}


@pytest.fixture(params=CASES)
def case(request, monkeypatch):
    shape, layout, axes, draw, driver = CASES[request.param]
    plan, chosen = reduce._listed, set()

    def noted(work, driver, *rest):
        chosen.add(driver)
        return plan(work, driver, *rest)

    monkeypatch.setattr(reduce, "_listed", noted)
    plans.forget()
    yield shape, LAYOUTS[layout], axes, Coded(draw(np.take(shape, axes), 7) + 100, 8, 100)
    assert chosen == {driver} - {None}


def group_by_group(fold, inputs, settings, axes, coded):
    rows = [
        np.moveaxis(np.broadcast_to(x, inputs[0].shape), axes, range(-len(axes), 0)) for x in inputs
    ]
    masks = [coded.codes == coded.offset + group for group in range(coded.count)]
    found = [
        cpu.results(fold, [x[..., mask] for x in rows], settings, (inputs[0].ndim - len(axes),))[0]
        for mask in masks
    ]
    if fold.indexed:
        found = [
            np.append(np.flatnonzero(mask), -1)[x] for x, mask in zip(found, masks, strict=True)
        ]
    return np.stack(found, axes[0])


def test_members_arrive_in_c_order_with_their_index(case):
    shape, hold, axes, coded = case
    x = hold(sample(shape, U8))
    for fold, settings in [(Digest(U8, U8), ()), (ArgExtreme(U8, I8), (np.array(-1),))]:
        _, got = cpu.results_by(fold, [x], settings, axes, coded)
        np.testing.assert_array_equal(got, group_by_group(fold, [x], settings, axes, coded))


def test_operands_settings_and_flags_at_any_thread_count(case, threads):
    shape, hold, axes, coded = case
    inputs = [hold(1e9 + sample(shape, F8, gaps=0.1)), abs(sample(shape[-1:], F8)) + 1]
    fold, settings, found = WeightedMean(F8, F8, skip_nan=True), (np.array(0),), set()
    for count in (1, 2, 5):
        threads(count)
        flags, got = cpu.results_by(fold, inputs, settings, axes, coded)
        found.add(got.tobytes())
    assert len(found) == 1
    assert flags & EMPTY
    np.testing.assert_allclose(got, group_by_group(fold, inputs, settings, axes, coded), rtol=1e-15)


@pytest.mark.parametrize("count", [300, 40_000])
def test_entries_get_their_members_in_order_however_the_lanes_clash(count, threads):
    """Stretches of distinct, skewed and repeated codes take the driver through all its loops."""
    rng = np.random.default_rng(0)
    stretches = [
        lambda n: rng.integers(-1, count, n),
        lambda n: rng.zipf(1.3, n) % count,
        lambda n: rng.integers(count, size=n).repeat(rng.integers(1, 12, n))[:n],
    ]
    codes = np.concatenate([draw(n) for n in (3, 700, 2501) for draw in stretches])
    x, fold = sample(codes.shape, U8), Digest(U8, U8)
    want = {code: cpu.results(fold, [x[codes == code]], (), (0,))[0] for code in set(codes) - {-1}}
    for number in (1, 2, 3):
        threads(number)
        _, got = cpu.results_by(fold, [x], (), (0,), Coded(codes, count))
        np.testing.assert_array_equal(got[[*want]], [*want.values()])


@pytest.mark.parametrize("count", [3, 40_000])
def test_a_state_that_drifts_is_merged_in_two_levels(count, threads):
    """The first group has runs and scattered members, and the next ones end around a merge."""
    rng = np.random.default_rng(0)
    codes = np.r_[np.zeros(100_000, int), rng.integers(-1, 1, 50_000) * count, [1] * 128, [2] * 129]
    x = np.r_[1e6, rng.standard_normal(codes.size - 1)]
    fold, settings = StandardizedMoment(F8, F8, order=4), tuple(map(np.array, (1, 0.0, 0)))
    want = [cpu.results(fold, [x[codes == k]], settings, (0,))[0] for k in range(3)]
    found = set()
    for number in (1, 5):
        threads(number)
        _, got = cpu.results_by(fold, [x], settings, (0,), Coded(codes, count))
        found.add(got.tobytes())
    assert len(found) == 1
    np.testing.assert_allclose(got[:3], want, rtol=1e-13)


@pytest.mark.parametrize(
    ("usual", "other", "every"), [(1e6 - 0.1, 1e6 + 0.1, 2), (0.7, 0.1, 400_000)]
)
def test_the_variance_of_a_long_group_among_many_is_accurate(usual, other, every):
    """It has a single entry, which takes all its values one by one."""
    x, codes = np.full(400_000, usual), np.zeros(400_000, int)
    x[::every] = other
    _, got = cpu.results_by(Variance(F8, F8), [x], (np.array(0.0),), (0,), Coded(codes, 40_000))
    want = (usual - other) ** 2 * (every - 1) / every**2
    np.testing.assert_allclose(got[0], want, rtol=200 * np.finfo(F8).eps)


@pytest.mark.parametrize("count", [30_000, 400_000])
def test_many_groups(count, threads):
    x, codes, found = sample((900_000,), F8), scattered(900_000, count).astype("i4"), set()
    for number in (1, 2, 5):
        threads(number)
        _, got = cpu.results_by(Sum(F8, F8), [x], (), (0,), Coded(codes, count))
        found.add(got.tobytes())
    assert len(found) == 1
    np.testing.assert_allclose(got, np.bincount(codes + 1, x, count + 1)[1:], atol=1e-13)


def test_long_groups_are_accurate_and_stay_in_range():
    coded = Coded(np.arange(2_000_000) % 2, 2)
    _, got = cpu.results_by(Sum(F8, F8), [np.full(2_000_000, 0.1)], (), (0,), coded)
    np.testing.assert_allclose(got, 100_000, rtol=4e-16)
    x, root = np.resize([1e160, 3.0, -1e160, 5], 2_000_000), Variance(F8, F8, root=True)
    _, got = cpu.results_by(root, [x], (np.array(0.0),), (0,), coded)
    np.testing.assert_allclose(got, [1e160, 1], rtol=128 * np.finfo(F8).eps)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_nothing(shape):
    _, got = cpu.results_by(
        Sum(F8, F8), [np.ones(shape)], (), (0,), Coded(np.ones(shape[0], int), 2)
    )
    assert got.shape == (2, shape[1])
    assert not got.any()


@pytest.mark.parametrize(("dtype", "low"), [("i1", -128), ("i8", -5), ("u8", 2**64 - 50)])
def test_dense_labels_serve_as_codes(dtype, low):
    labels = (np.arange(70_000) % 50).astype(dtype) + np.array(low, dtype)
    assert cpu.dense_range(labels) == (low, 50)
    coded = Coded(labels, 50, low)
    assert (cpu.results_by(Sum(F8, F8), [np.ones(labels.size)], (), (0,), coded)[1] == 1400).all()
    order, edges = cpu.members_by_group(coded)
    np.testing.assert_array_equal(order, np.argsort(labels, stable=True))
    np.testing.assert_array_equal(edges, np.arange(51) * 1400)
    for rare in (60, 127 if dtype == "i1" else 9000):
        labels[777] = rare
        assert cpu.dense_range(labels) is None


@pytest.mark.parametrize(("size", "count"), [(100_000, 5), (5000, 3000)])
def test_quantiles(size, count):
    x, codes, q = sample((size,), F8, gaps=0.1), scattered(size, count - 1), np.array([0.9, 0.2])
    options = {"method": Method("lower"), "skip_nan": True, "dtype": F8}
    flags, got = cpu.quantiles_by(x, q, Coded(codes, count), **options)
    groups = [x[(codes == group) & (x == x)] for group in range(count)]
    want = [np.quantile(v, q, method="lower") if v.size else q * np.nan for v in groups]
    np.testing.assert_array_equal(got.T, want)
    assert flags == EMPTY
