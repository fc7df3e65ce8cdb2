"""`reduce_by`, `scan_by` and `Labels` on arrays in memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import numbaops as nbo
from numbaops._calls.labels import batches
from tests.support.label_oracle import EXTRAS, FOLDS, assert_close, check, members, scattered
from tests.support.op_table import BF16, LAYOUTS, sample

pytestmark = pytest.mark.draft_kernels

nan = np.nan
X = sample((3, 14, 2), "f8", gaps=0.2)
IDS = scattered(14)
quietly = pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty|Degrees of):RuntimeWarning")


@quietly
@pytest.mark.parametrize("row", FOLDS, ids=str)
@settings(max_examples=8)
@given(seed=st.integers(0, 999), length=st.integers(8, 200), count=st.integers(1, 9))
def test_each_group_gets_what_the_plain_function_gives(row, seed, length, count):
    x, labels = row.sample((length,), "f8", seed), scattered(length, count, seed)
    options = {"default": -1} if row.name.startswith("nanarg") else {}
    values = nbo.reduce_by(x, labels, row.name, **options).values
    for got, (places, own) in zip(values, members(x, labels, (0,)), strict=True):
        if options and np.isnan(own).all():
            assert got == -1
        else:
            row.check(places.searchsorted(got) if row.kind == "position" else got, own)
            assert row.kind != "position" or got in places


@quietly
@pytest.mark.parametrize(
    ("func", "options"),
    [
        *[(name, {}) for name in ("nanmedian", "median", "argmin", *EXTRAS)],
        ("nanvar", {"correction": 1}),
        ("nansum", {"min_count": 3, "where": sample(X.shape, "?")}),
        ("nanmean", {"weights": abs(sample(X.shape, "f8", 1))}),
        ("nanpercentile", {"q": [[10, 50], [75, 100]], "method": "lower"}),
        ("nanquantile", {"q": 0.4, "method": "inverted_cdf", "weights": 1 + (X > 0)}),
    ],
)
def test_functions_and_their_options(func, options):
    check(X, IDS, func, (1,), **options)


@quietly
@pytest.mark.parametrize("axes", [(0,), (2,), (0, 2), (2, 1), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("func", ["argmax", "nanmedian"])
def test_axes(func, axes):
    labels = scattered([X.shape[k] for k in axes], 3, seed=1)
    if axes != (2, 1):
        check(X, labels, func, axes)
        return
    got = nbo.reduce_by(X, labels, func, axes).values
    assert_close(got, nbo.reduce_by(X, labels.T, func, (1, 2)).values)


@quietly
@pytest.mark.parametrize("layout", ["fortran", "reversed"])
def test_layouts(layout):
    for func in ("nanmedian", "nunique"):
        check(LAYOUTS[layout](X), scattered((14, 2)), func, (1, 2))


def test_weights_may_lie_along_the_axis():
    weights = np.arange(1.0, 15)
    whole = np.broadcast_to(weights[:, None], X.shape)
    for func, more in [("nanmean", {}), ("quantile", {"q": 0.5, "method": "inverted_cdf"})]:
        x = np.nan_to_num(X)
        got, want = (nbo.reduce_by(x, IDS, func, 1, weights=w, **more)[0] for w in (weights, whole))
        assert_close(got, want)


@quietly
@pytest.mark.parametrize("labels", [np.arange(14) // 2, np.arange(14) % 7, IDS])
def test_batches_of_any_size(labels, monkeypatch):
    monkeypatch.setattr(batches.cpu, "batch_elements", lambda: 36)
    check(X, labels, "nanmedian", (1,))


@pytest.mark.parametrize("dtype", [BF16, "M8[s]"], ids=str)
def test_ends_and_distinct_values_of_other_dtypes(dtype):
    x = np.array([3, 1, 3, 2, 4]).astype(dtype)
    for func, want in [("nanlast", x[[4, 3]]), ("nunique", np.array([2, 2]))]:
        assert nbo.reduce_by(x, [0, 1, 0, 1, 0], func).values.tobytes() == want.tobytes()


@pytest.mark.parametrize("kind", ["i1", "?"])
def test_groups_larger_than_their_labels_can_count(kind):
    assert nbo.reduce_by(np.full(300, 2.0), np.zeros(300, kind), "nanmean").values == [2]


def test_labels_that_span_their_type():
    for labels in (
        np.arange(-128, 128).astype("i1"),
        np.iinfo("u8").max - np.arange(3, dtype="u8"),
    ):
        found = nbo.Labels(labels)
        assert_close(found.groups[found.codes], labels)
        assert_close(nbo.reduce_by(labels, found, "first").values, np.sort(labels))


@pytest.mark.parametrize("offset", [4e9, -1e15])
def test_a_spread_far_from_zero(offset):
    x = offset + np.array([1.0, 2, 3])
    assert nbo.reduce_by(x, [0, 0, 0], "nanvar", ddof=1).values == [1]


@pytest.mark.parametrize("dtype", ["i4", "u1"])
def test_integer_sums_widen(dtype):
    x = np.full(2, np.iinfo(dtype).max, dtype)
    assert_close(nbo.reduce_by(x, [0, 0], "sum").values, x.sum(keepdims=True))


@pytest.mark.parametrize("func", ["nanmedian", "nanmean", "nanmax"])
def test_a_group_of_gaps_warns_once_and_keeps_its_place(func):
    x, labels = [2, 2, nan, nan, 9, 9, nan], [0, 0, 1, 1, 2, 2, 3]
    for shape, axis in [(-1, 0), ((-1, 1), 0)]:
        with pytest.warns(RuntimeWarning) as caught:
            values = nbo.reduce_by(np.reshape(x, shape), labels, func, axis, fill_value=0).values
        assert len(caught) == 1
        assert_close(values.ravel(), np.array([2, nan, 9, nan]))


def test_only_a_result_overflows():
    x = np.array([1e308, 1, 1e308, -1e308])
    assert nbo.reduce_by(x, [0, 1, 0, 0], "sum").values.tolist() == [1e308, 1]
    with pytest.warns(RuntimeWarning, match="overflow"):
        nbo.reduce_by(x, [0, 1, 0, 1], "sum")


@pytest.mark.parametrize(
    "labels",
    [
        np.array([2**63 - 1, -5, 2**63 - 1, 2**63 - 2]),
        np.array([-0.0, nan, 0.0, -np.inf]),
        np.array(["2020-03", "NaT", "2020-03", "1999-01"], "M8[M]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_any_dtype(labels):
    found, present = nbo.Labels(labels), labels == labels
    groups, codes = found.groups, found.codes
    assert_close(groups, np.unique(labels[present]))
    assert codes.dtype == np.int32
    assert (codes[~present] == -1).all()
    assert_close(groups[codes[present]], labels[present])


@pytest.mark.parametrize("dtype", ["T", "O"])
def test_text_of_no_fixed_width_is_factorised_by_numpy(dtype):
    labels = np.array(["bb", "a", "bb", "c"], dtype)
    with pytest.raises(nbo.FallbackError):
        nbo.Labels(labels)
    with nbo.strict(False):
        values, groups = nbo.reduce_by([1.0, 2, 3, 4], labels, "sum")
        assert (values.tolist(), groups.tolist()) == ([2, 4, 4], labels[[1, 0, 3]].tolist())
        assert nbo.Labels(labels, np.array(["c", "bbb", "a"], dtype)).codes.tolist() == [
            -1,
            2,
            -1,
            0,
        ]
        assert nbo.Labels((labels, [1, 1, 0, 1])).codes.tolist() == [2, 0, 1, 3]
        assert nbo.Labels(np.array(["b", None, nan, "a"], object)).codes.tolist() == [1, -1, -1, 0]


def test_combinations():
    columns = tuple(np.array(x) for x in ([5, 3, 5, 5, 3], [1, 2, nan, 0, 2], [0] * 5))
    values, groups = nbo.reduce_by(2.0 ** np.arange(5), columns, "sum")
    assert values.tolist() == [18, 8, 1]
    assert [x.tolist() for x in groups] == [[3, 5, 5], [2, 0, 1], [0, 0, 0]]
    chosen = nbo.Labels(columns[:2], ([5, 3, 3], [1, 1, 2]))
    assert chosen.codes.tolist() == [0, 2, -1, -1, 2]


def test_groups_are_compared_exactly():
    assert nbo.Labels([2**53, 2**53 + 1], [2.0**53]).codes.tolist() == [0, -1]
    assert nbo.Labels([2.0**53], [2**53, 2**53 + 1]).codes.tolist() == [0]
    assert nbo.Labels(np.array([255, 1], "u1"), [-1, 1.5, 255]).codes.tolist() == [2, -1]
    assert nbo.Labels((7, 3, 7), (7, 3)).codes.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("func", "fill", "want"),
    [
        ("sum", None, [4, 0, 2]),
        ("max", -1, [3, -1, 2]),
        ("max", nan, [3, nan, 2]),
        ("mean", 7, [2.0, 7, 2]),
        ("median", 7, [2.0, 7, 2]),
        ("nunique", None, [2, 0, 1]),
        ("argmax", -1, [2, -1, 1]),
    ],
)
def test_groups_without_members(func, fill, want):
    x, labels = np.array([1, 2, 3, 4]), np.array([5, 6, 5, 9])
    values, groups = nbo.reduce_by(x, labels, func, groups=[5, 0, 6], fill_value=fill)
    assert groups.tolist() == [5, 0, 6]
    assert_close(values, np.array(want))


def test_without_a_fill_value_they_are_empty_slices():
    x, labels = np.array([1.0]), nbo.Labels(np.array([5]), [5, 6])
    assert_close(nbo.reduce_by(x, labels, "first").values, np.array([1, nan]))
    with pytest.warns(RuntimeWarning):
        assert_close(nbo.reduce_by(x, labels, "median").values, np.array([1, nan]))
    for values, func in [(x, "max"), (x, "argmin"), (np.array([1]), "first")]:
        with pytest.raises(ValueError, match=f"{func} has no result .* fill_value"):
            nbo.reduce_by(values, labels, func)


@pytest.mark.parametrize("func", ["max", "median", "nunique"])
def test_no_elements_or_no_groups(func):
    def shape(x, labels, **more):
        return nbo.reduce_by(x, np.array(labels), func, 0, **more).values.shape

    assert shape(np.ones((0, 2)), []) == shape(np.ones((1, 2)), [nan]) == (0, 2)
    assert shape(np.ones((2, 0)), [1.0, 2]) == (2, 0)
    values = nbo.reduce_by(np.ones(0), np.ones(0), func, groups=[1], fill_value=5)[0]
    assert values.tolist() == [5]


def test_expand():
    labels, values = nbo.Labels(np.array([[7, nan], [3, 7]])), np.array([[1, 2], [3, 4]])
    want = np.array([[[2, nan], [1, 2]], [[4, nan], [3, 4]]])
    assert_close(labels.expand(values, -1), want)
    assert_close(labels.expand(values.T, (2, 0)), want.T.transpose(0, 2, 1))
    assert_close(nbo.Labels(np.array([1, 0, 1])).expand(values), values[[1, 0, 1]])


@pytest.mark.parametrize("func", ["cumsum", "nancumsum"])
def test_scans(func):
    want = np.full(X.shape, nan)
    for places, own in members(X, IDS, (1,)):
        want[:, places] = getattr(np, func)(own, -1).swapaxes(1, 2)
    assert_close(nbo.scan_by(X, IDS, func, 1), want)


def test_integer_scans_stay_exact_if_each_element_has_a_group():
    x = np.array([2**60, 5, 1])
    assert_close(nbo.scan_by(x, [0.5, 9, 0.5], "cumsum"), np.array([2**60, 5, 2**60 + 1]))
    assert_close(nbo.scan_by(x % 7, [0.5, nan, 9], "cumsum"), np.array([1, nan, 1]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nbo.reduce_by(X, IDS, "sum"), ValueError, r"\(14,\), but needs \(3, 14, 2\)"),
        (lambda: nbo.scan_by(X, IDS, "cumsum"), ValueError, r"\(14,\), but needs \(2,\)"),
        (lambda: nbo.reduce_by(X, IDS, "mode", 1), ValueError, "unknown func 'mode'"),
        (lambda: nbo.scan_by(X, IDS, "sum", 1), ValueError, "unknown func 'sum'"),
        (lambda: nbo.reduce_by(X, IDS, np.sum, 1), TypeError, "func must be a name"),
        (lambda: nbo.reduce_by(X, IDS, "sum", 1, ddof=1), TypeError, "ddof"),
        (lambda: nbo.reduce_by(X, IDS, "size", 1, ddof=1), TypeError, "ddof"),
        (lambda: nbo.reduce_by(X, IDS, "sum", 1, keepdims=True), TypeError, "keepdims"),
        (lambda: nbo.reduce_by(X, IDS, "sum", 1, fill_value="x"), TypeError, "fill_value"),
        (lambda: nbo.reduce_by(X, IDS, "sum", ()), ValueError, "axis"),
        (lambda: nbo.reduce_by(["a"], [0], "max"), TypeError, "dtype <U1"),
        (lambda: nbo.reduce_by([1], nbo.Labels([0]), "sum", groups=[0]), TypeError, "groups"),
        (lambda: nbo.Labels(IDS, [4, 7, 5, 7]), ValueError, "repeated entry 7"),
        (lambda: nbo.Labels((IDS, IDS), ([1, 1], [2, 2])), ValueError, r"entry \(1, 2\)"),
        (lambda: nbo.Labels(IDS, [4, nan]), ValueError, "holds nan"),
        (lambda: nbo.Labels(IDS, np.array([1], "M8[s]")), TypeError, "can't match"),
        (lambda: nbo.Labels((IDS, IDS), [1, 2]), ValueError, "tuple of 2"),
        (lambda: nbo.Labels((IDS, IDS[1:])), ValueError, r"\(14,\) and \(13,\)"),
        (lambda: nbo.Labels([0, 1]).expand([1, 2, 3]), ValueError, "3 entries .* 2 groups"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("count", [5, 50_000])
def test_the_same_bits_at_any_thread_count(count, threads):
    x, labels, found = sample((300_000,), "f8"), scattered(300_000, count), set()
    for number in (1, 2, 5):
        threads(number)
        results = [nbo.reduce_by(x, labels, func).values for func in ("var", "median")]
        found.add(np.concatenate([*results, nbo.scan_by(x, labels, "cumsum")]).tobytes())
    assert len(found) == 1


def test_many_groups_take_a_call_per_size_and_little_memory(monkeypatch):
    labels = nbo.Labels(np.arange(300_000) % 200_000)
    x, calls, plain = np.ones((300_000, 8)), [], batches.cpu.quantiles

    def counted(values, *more, **options):
        calls.append(values.size)
        return plain(values, *more, **options)

    nbo.reduce_by(x, labels, "median", 0)
    monkeypatch.setattr(batches.cpu, "quantiles", counted)
    monkeypatch.setattr(batches.cpu, "batch_elements", lambda: 200_000)
    tracemalloc.start()
    try:
        values = nbo.reduce_by(x, labels, "median", 0).values
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert calls == [200_000] * 12
    assert peak < values.nbytes + x.nbytes * 0.75


@pytest.mark.parametrize(
    ("dtype", "fill", "wider"),
    [
        ("f2", -99999, "f8"),
        ("f4", 1e300, "f8"),
        ("f4", -np.inf, "f4"),
        ("f4", 0.1, "f4"),
        ("m8[s]", np.timedelta64(1500, "ms"), "m8[ms]"),
        ("m8[s]", np.timedelta64("NaT", "ms"), "m8[s]"),
        ("M8[D]", np.datetime64("2020-01-01T12"), "M8[h]"),
    ],
)
def test_a_fill_value_keeps_its_meaning(dtype, fill, wider):
    x = np.array([3]).astype(dtype)
    values = nbo.reduce_by(x, [5], "first", groups=[5, 6], fill_value=fill).values
    np.testing.assert_array_equal(values, np.array([x[0], fill], wider), strict=True)


def test_options_may_be_columns_of_a_table():
    class Column:
        def __array__(self, dtype=None, copy=None):
            return np.array([0.25, 0.75])

    assert nbo.reduce_by([4.0, 8], [1, 1], "nanmean", weights=Column()).values.tolist() == [7]
    assert nbo.reduce_by([4.0, 8], [1, 1], "quantile", q=Column()).values.tolist() == [[5], [7]]


@pytest.mark.parametrize("ids", [[0, 1, 0], [5, 7, 5]])
def test_what_labels_hand_out_cannot_change_them(ids):
    labels = nbo.Labels(ids)
    nbo.reduce_by([1.0, 2, 3], labels, "sum").groups[:] = 9
    assert labels.groups.tolist() == ids[:2]
    assert not labels.groups.flags.writeable
    assert not labels.codes.flags.writeable


@pytest.mark.parametrize("dtype", ["f4", "f2", BF16, "c8"], ids=str)
def test_groups_are_written_in_the_precision_of_the_labels(dtype):
    labels = np.array([0.1, 0.2, 0, np.inf]).astype(dtype)
    for groups in [0.2, 0.1, 1e-300, 1e300], np.array([0.2, 0.1, 1e-300, 1e300]):
        assert nbo.Labels(labels, groups).codes.tolist() == [1, 0, -1, -1]
    with pytest.raises(ValueError, match="can't tell apart"):
        nbo.Labels(labels, [0.1, 0.1 + 1e-12])


def test_whole_groups_are_not_rounded_to_the_labels():
    assert nbo.Labels(np.float32([2**24]), [2.0**24 + 1]).codes.tolist() == [-1]


@pytest.mark.parametrize("ids", [[0, 1, 2], [5, 70, 900], [0.5, 1.5, 2.5], ["a", "b", "c"]])
def test_labels_outlive_their_buffer(ids):
    buffer = np.array(ids)
    labels = nbo.Labels(buffer)
    buffer[:] = ids[::-1]
    assert labels.codes.tolist() == [0, 1, 2]
    assert labels.groups.tolist() == ids
    assert nbo.reduce_by([1.0, 2, 3], labels, "sum").values.tolist() == [1, 2, 3]


@pytest.mark.parametrize("func", ["mean", "nanmean", "median", "nanmedian"])
@pytest.mark.parametrize("unit", ["D", "ns"])
def test_means_and_medians_of_datetimes(func, unit):
    days = np.array(["2024-01-01", "2261-01-01", "2024-01-03", "NaT"], f"M8[{unit}]")
    want = np.array(["2024-01-02", "2261" if "nan" in func else "NaT", "NaT"], days.dtype)
    with pytest.warns(RuntimeWarning):
        found = nbo.reduce_by(days, [0, 1, 0, 1], func, groups=[0, 1, 2]).values
    np.testing.assert_array_equal(found, want, strict=True)
    found = nbo.reduce_by(np.stack([days, days]), [0, 1, 0, 1], func, 1).values
    np.testing.assert_array_equal(found, [want[:2]] * 2)
