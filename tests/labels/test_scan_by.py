"""What `scan_by` runs within each group, against the plain function on that group's members."""

import pickle

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops._calls.labels import broadcast
from numbaops.autograd import gradcheck
from tests.conftest import drafts
from tests.support import processes
from tests.support.op_table import sample
from tests.support.strategies import given, st

pytestmark = pytest.mark.draft_kernels

X = sample((2, 14), "f8", gaps=0.2)
IDS = np.array([3, 1, 3, 3, nan, 1, 7, 3, 1, 3, 1, 3, 3, 1])
CALLS = [
    ("nancumprod", {}),
    ("cummax", {}),
    ("nancummin", {}),
    ("run_length", {}),
    ("nanrankdata", {"method": "min"}),
    ("move_mean", {"window": 3, "min_count": 1, "center": True}),
    ("move_count", {"window": 20}),
    ("move_median", {"window": 2, "min_count": 1}),
]


@pytest.mark.parametrize(("func", "options"), CALLS)
def test_each_group_gets_the_plain_function(func, options):
    want = np.full(X.shape, nan)
    for label in (1, 3, 7):
        want[:, label == IDS] = getattr(nbo, func)(X[:, label == IDS], axis=1, **options)
    assert_array_equal(nbo.scan_by(X, IDS, func, **options), want)


@given(st.integers(0, 2**32), st.integers(-4, 4), st.integers(1, 40))
def test_they_are_pandas(seed, periods, window):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(seed)
    x, ids = sample((30,), "f8", seed, gaps=0.1), rng.integers(5, size=30)
    groups = pd.Series(x).groupby(ids)
    assert_array_equal(nbo.scan_by(x, ids, "rank"), groups.rank())
    assert_array_equal(nbo.scan_by(x, ids, "cumcount"), groups.cumcount(), strict=True)
    assert_array_equal(nbo.scan_by(x, ids, "shift", periods=periods), groups.shift(periods))
    want = groups.rolling(window).max().droplevel(0).sort_index()
    assert_array_equal(nbo.scan_by(x, ids, "move_max", window=window), want)


def test_windows_by_time_need_times_that_rise_only_within_each_group():
    days = np.array([1, 2, 9, 1, 3], "M8[D]")
    options = {"window": np.timedelta64(3, "D"), "x": days}
    got = nbo.scan_by([1, 2, 4, 8, 16], [0, 0, 0, 1, 1], "move_sum", **options)
    assert_array_equal(got, [1, 3, 4, 8, 24])


def test_every_function_is_known_before_it_has_been_used_alone():
    processes.run("""
        def known(call):
            try:
                call([1], [1], "none")
            except ValueError as error:
                return str(error)

        before = known(nbo.scan_by), known(nbo.reduce_by)
        nbo._ops.import_all()
        assert before == (known(nbo.scan_by), known(nbo.reduce_by)) and "move_skew" in before[0]
    """)


def test_a_second_array_is_grouped_too():
    b = np.arange(14.0) ** 2
    got = nbo.scan_by(X, IDS, "move_cov", b=b, window=3, min_count=2)
    assert_array_equal(got[:, IDS == 3], nbo.move_cov(X[:, IDS == 3], b[IDS == 3], 3, 2))
    with pytest.raises(ValueError, match="must broadcast to the shape"):
        nbo.scan_by(X[:1], IDS, "move_cov", b=X, window=3)


def test_shift_keeps_ids_times_and_text():
    ids, labels = 2**60 + np.arange(3), [0, 1, 0]
    assert nbo.scan_by(ids, labels, "shift", fill_value=-1).tolist() == [-1, -1, 2**60]
    with pytest.raises(ValueError, match="pass an integer fill_value"):
        nbo.scan_by(ids, labels, "shift")
    with pytest.raises(TypeError, match="periods must be an integer"):
        nbo.scan_by(ids, labels, "shift", periods=1.5)
    days = np.arange(3).astype("M8[D]")
    assert_array_equal(
        nbo.scan_by(days, labels, "shift", periods=-1), [days[2], *[days.dtype.type("NaT")] * 2]
    )
    words = pytest.importorskip("pandas").Series(["a", "b", "c"])
    assert nbo.scan_by(words, labels, "shift", fill_value="-").tolist() == ["-", "-", "a"]
    assert nbo.scan_by(words, labels, "cumcount").tolist() == [0, 0, 1]


def test_masked_values_are_skipped_and_stay_gaps():
    x = np.ma.array([2, 9, 3, 1], mask=[0, 1, 0, 0])
    assert_array_equal(nbo.scan_by(x, [0] * 4, "cumprod"), [2, nan, 6, 6])
    assert_array_equal(nbo.scan_by(x, [0] * 4, "cummax"), [2, nan, 3, 3])


@pytest.mark.parametrize(("func", "options"), [("shift", {}), ("cumcount", {}), *CALLS[4:6]])
def test_other_back_ends(func, options, place):
    want = nbo.scan_by(X, IDS, func, **options)
    assert_allclose(nbo.to_host(nbo.scan_by(place(X), place(IDS), func, **options)), want)
    da = pytest.importorskip("dask.array")
    lazy = nbo.scan_by(da.from_array(X, (1, 5)), IDS, func, **options)
    assert_array_equal(pickle.loads(pickle.dumps(lazy)).compute(), want)


@pytest.mark.parametrize(("func", "options"), [("shift", {"fill_value": 0}), CALLS[0], CALLS[5]])
def test_gradients(func, options):
    assert gradcheck(
        lambda x: nbo.scan_by(x, np.nan_to_num(IDS), func, **options), np.nan_to_num(X)
    )


def test_the_gradient_of_a_second_array_is_summed_over_its_broadcast():
    def covariance(b):
        return nbo.scan_by(np.nan_to_num(X), np.arange(14) % 2, "move_cov", b=b, window=2)[:, 2:]

    assert gradcheck(covariance, np.arange(14.0) ** 2)


@pytest.mark.parametrize(
    ("func", "dtype"),
    [
        ("nancumsum", ">f8"),
        ("cumsum", "i1"),
        ("nancumprod", "c8"),
        ("cumprod", "f4"),
        ("nancummin", "M8[s]"),
        ("shift", "f2"),
        ("cumcount", "?"),
    ],
)
def test_one_slice_needs_no_batches_and_gets_the_same_results(func, dtype, monkeypatch):
    x = sample((28,), dtype, gaps=0.2 * ("nan" in func))[::-2]
    dense = np.arange(14, dtype="u8") % 3 + np.uint64(2**63)
    cases = [(dense, None), (IDS, np.zeros((), dtype)[()] if "M" in dtype else 7)]
    wanted = [nbo.scan_by(x[None], labels, func, fill_value=fill)[0] for labels, fill in cases]
    for (labels, fill), want in zip(cases, wanted, strict=True):
        if func != "shift" or fill is None:
            monkeypatch.setattr(broadcast, "mapped", None)
        assert_array_equal(nbo.scan_by(x, labels, func, fill_value=fill), want, strict=True)
        monkeypatch.undo()


def test_one_slice_overflows_as_the_plain_function_does():
    x, labels = np.array([1e308, 5, 1e308, -1e308, 1]), [0, 1, 0, 0, 1]
    with drafts(False):
        assert_allclose(nbo.scan_by(x / 1e300, labels, "cumsum")[::4], [1e8, 6e-300])
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert_array_equal(nbo.scan_by(x, labels, "cumsum"), [1e308, 5, np.inf, 1e308, 6])
