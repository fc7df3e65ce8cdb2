"""Ids and times come out as they went in, or the call raises. They are never rounded or wrapped."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._core import times
from tests.support.strategies import given, st

pytestmark = pytest.mark.draft_kernels

nan = np.nan
IDS = 1_700_000_000_000_000_000 + np.arange(1, 4)
ROUNDED = r"2\*\*53 or more would be rounded"
FAR = np.array(["1500", "2020", "2024", "9999", "NaT"], "M8[us]")


def lazy(x):
    return pytest.importorskip("dask.array").from_array(x, chunks=2)


@pytest.fixture(params=["cpu", "dask", pytest.param("cuda", marks=pytest.mark.cuda)])
def put(request):
    """Puts an array where each back end wants it. `got` brings a result back."""
    return {"cpu": np.asarray, "dask": lazy, "cuda": nbo.to_device}[request.param]


@pytest.fixture(params=["cpu", "dask"])
def on_host(request):
    return np.asarray if request.param == "cpu" else lazy


def got(result):
    is_lazy = hasattr(result, "dask")
    return result.compute(scheduler="synchronous") if is_lazy else nbo.to_host(result)


def same(result, want):
    assert_array_equal(got(result), want, strict=True)


@pytest.mark.parametrize(
    ("func", "options"), [("max", {}), ("first", {}), ("quantile", {"q": 0.5, "method": "lower"})]
)
@pytest.mark.parametrize("groups", [[0, 1, 2], [0, 1, 2, 3]], ids=["full", "one empty"])
def test_a_fill_value_never_rounds_ids(put, func, options, groups):
    def reduced(ids, fill):
        labels = nbo.Labels(put(np.arange(3)), groups)
        return got(nbo.reduce_by(put(ids), labels, func, fill_value=fill, **options).values)

    same(reduced(IDS, -1), np.append(IDS, -1)[groups])
    same(reduced(IDS % 2**53, nan), np.append(IDS % 2**53, nan)[groups])
    for ids, fill in (IDS, nan), (-IDS, 0.5), (IDS.astype("u8"), -1):
        with pytest.raises(ValueError, match=f"{ROUNDED}, since fill_value"):
            reduced(ids, fill)


def test_a_fill_value_is_not_rounded_itself():
    with pytest.raises(ValueError, match="no dtype holds both"):
        nbo.reduce_by([1], [0], "max", fill_value=2**64 - 1)


@pytest.mark.parametrize(
    ("func", "options"),
    [("nanmax", {}), ("nansum", {}), ("nanquantile", {"q": 0.5, "method": "lower"})],
)
def test_min_count_never_rounds_ids(put, func, options):
    def plain(ids, axis):
        return got(getattr(nbo, func)(put(ids), axis=axis, min_count=1, **options))

    def grouped(ids):
        labels = nbo.Labels(put(np.arange(3)), [0, 1, 2])
        return got(nbo.reduce_by(put(ids), labels, func, min_count=1, **options).values)

    small = IDS % 2**53
    same(plain(small[:, None], 1), small.astype(float))
    same(grouped(small), small.astype(float))
    for call in lambda: plain(IDS[:, None], 1), lambda: plain(-IDS, 0), lambda: grouped(IDS):
        with pytest.raises(ValueError, match=f"{ROUNDED}, since min_count"):
            call()


def test_elements_without_a_group_never_round_ids(put):
    labels = nbo.Labels(put(np.array([0, 1, 7])), [0, 1])
    for call in (
        lambda **fill: labels.expand(put(IDS[:2]), **fill),
        lambda **fill: nbo.scan_by(put(IDS), labels, "cumsum", **fill),
    ):
        same(call(fill_value=-1), np.append(IDS[:2], -1))
        with pytest.raises(ValueError, match=f"{ROUNDED}.* integer fill_value"):
            got(call())


@pytest.mark.parametrize(("func", "options"), [("max", {}), ("quantile", {"q": 0.5})])
def test_a_fill_value_in_a_finer_unit_never_wraps_times(on_host, func, options):
    def reduced(day, fill):
        days = on_host(np.array([day], "M8[D]"))
        return got(nbo.reduce_by(days, [0], func, groups=[0, 1], fill_value=fill, **options).values)

    tick = np.datetime64(1, "ns")
    same(reduced("2000-01-01", tick), np.array(["2000-01-01", tick], "M8[ns]"))
    same(reduced("1500-01-01", np.datetime64(0, "ns")), np.array(["1500", "1970"], "M8[D]"))
    with pytest.raises(ValueError, match="1500-01-01 in the results has no equal"):
        reduced("1500-01-01", tick)


def test_a_scalar_time_is_never_wrapped_or_rounded():
    now, never = np.array(["2025"], "M8[ns]"), np.datetime64("9999-12-31")
    with pytest.raises(ValueError, match="9999-12-31 in fill_value"):
        nbo.reduce_by(now, [0], "max", fill_value=never)
    with pytest.raises(ValueError, match="9999-12-31 in initial"):
        nbo.min(now, initial=never)
    with pytest.raises(ValueError, match="in initial"):
        nbo.reduce_by(now.astype("M8[D]"), [0], "max", initial=np.datetime64("2030-01-01T12"))
    assert nbo.max(now, initial=np.datetime64("2030")) == np.datetime64("2030")


def test_expand_converts_times_to_the_unit_of_its_fill_value():
    noon, days = np.datetime64("2020-01-01T12"), np.array(["2024-05-06"], "M8[D]")
    same(nbo.Labels([1, nan]).expand(days, fill_value=noon), np.array([days[0], noon]))


@pytest.mark.parametrize("side", ["left", "right"])
def test_times_of_two_units_are_searched_exactly(on_host, side):
    near = np.array(["1700", "2024", "2025", "NaT"], "M8[ns]")
    for table, values in (FAR, near), (near, FAR):
        want = np.searchsorted(table.astype("M8[s]"), values.astype("M8[s]"), side)
        same(nbo.searchsorted(on_host(table), on_host(values), side), want)
    same(nbo.histogram(on_host(near[:3]), FAR[:4])[0], np.array([1, 0, 2]))


def test_times_that_no_unit_can_order_are_refused():
    last = np.array([2**63 - 1], "M8[ns]")
    with pytest.raises(ValueError, match="can't be ordered"):
        nbo.searchsorted(FAR, last)


def test_times_of_two_units_are_matched_exactly(on_host):
    # These are what NumPy makes of the first and the fourth of `FAR` in nanoseconds.
    wrapped = (FAR[[0, 3, 1]].view("i8") * 1000).view("M8[ns]")
    same(nbo.index_in(on_host(wrapped), FAR), np.array([-1, -1, 1]))
    same(nbo.index_in(on_host(FAR), wrapped), np.array([-1, 2, -1, -1, -1]))
    same(nbo.isin(on_host(wrapped), FAR), np.array([False, False, True]))
    same(nbo.isin(on_host(FAR), wrapped), np.arange(5) == 1)
    pairs = (on_host(wrapped), np.ones(3, int)), (FAR, np.ones(5, int))
    same(nbo.index_in(*pairs), np.array([-1, -1, 1]))
    same(nbo.Labels(on_host(wrapped), FAR[:4]).codes, np.array([-1, -1, 1], "i4"))
    same(nbo.Labels(on_host(FAR), wrapped).codes, np.array([-1, 2, -1, -1, -1], "i4"))


def test_months_are_not_rounded_to_weeks():
    months, weeks = np.array(["1970-01", "1970-02"], "M8[M]"), np.array([0, 4], "M8[W]")
    assert nbo.index_in(months, weeks).tolist() == [0, -1]
    assert nbo.searchsorted(weeks, months).tolist() == [0, 2]
    assert nbo.Labels(months, weeks).codes.tolist() == [0, -1]


NANOSECONDS = {"ns": 1, "3ns": 3, "us": 10**3, "7s": 7 * 10**9, "D": 86_400 * 10**9}
UNITS = st.sampled_from(list(NANOSECONDS))


@given(
    UNITS, UNITS, st.integers(-(2**63) + 1, 2**63 - 1), st.integers(0, 63), st.sampled_from("<>")
)
def test_a_time_in_another_unit_is_the_same_or_nat(source, target, ticks, shift, order):
    whole, rest = divmod((ticks >> shift) * NANOSECONDS[source], NANOSECONDS[target])
    array = np.array([ticks >> shift, "NaT"], f"{order}m8[{source}]")
    found = times.or_nat(array, np.dtype(f"m8[{target}]")).astype("i8").tolist()
    assert found == [-(2**63) if rest or abs(whole) >= 2**63 else whole, -(2**63)]
