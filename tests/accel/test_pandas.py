"""pandas' calls reach us, and give what they give without us."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from numbaops import accel
from numbaops._calls import rehearsal
from numbaops._calls.common.backends import cpu
from numbaops._calls.routes import rules
from numbaops._cpu.compile import background, jit
from numbaops.accel import _pandas, _profile, _switch
from numbaops.accel._pandas import groups

pytestmark = pytest.mark.draft_kernels

ROWS = 150


def table(kind, seed=0):
    """Columns with gaps, ties, a flat stretch, no values, and one value. Times repeat."""
    rng = np.random.default_rng(seed)
    values = rng.normal(5, 2, (ROWS, 6))
    values[:, 1] = values[:, 1].round()
    values[30:60, 2] = 0.1
    if kind == "int64":
        values = (values * 3).astype(kind)
    else:
        values[rng.random(values.shape) < 0.15] = np.nan
        values[90:110, 0] = values[:, 3] = values[1:, 4] = np.nan
    if kind == "infinite":
        values[[5, 70, 71], [0, 1, 1]] = np.inf, -np.inf, np.inf
    if kind == "zeros":
        values[:, 1], values[:, 5] = rng.choice([0.0, -0.0], ROWS), rng.choice([0, -0.0, 1], ROWS)
    times = pd.to_datetime(np.cumsum(rng.integers(0, 3, ROWS)), unit="s").rename("time")
    frame = pd.DataFrame(values, times, pd.Index(list("abcdef"), name="column"))
    return frame if kind in ("infinite", "zeros") else frame.astype(kind)


def labels(frame):
    """Some rows have no group, one group has a single row, and one has none."""
    codes = np.random.default_rng(1).integers(-1, 7, len(frame))
    codes[3] = 7
    return pd.Categorical.from_codes(codes, list("zyxwvutsr"))


def grouped(frame, observed=False):
    return frame.groupby(labels(frame), observed=observed)


def outcome(call, data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(data)
        except Exception as error:
            result = type(error), str(error)
    return result, [(x.category, str(x.message)) for x in caught]


def assert_same(ours, theirs, rtol):
    assert type(ours) is type(theirs)
    close = {"check_exact": False, "rtol": rtol, "atol": rtol} if rtol else {"check_exact": True}
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, rtol)
    elif isinstance(theirs, pd.DataFrame | pd.Series):
        check = getattr(
            pd.testing, "assert_frame_equal" if theirs.ndim == 2 else "assert_series_equal"
        )
        check(ours, theirs, check_index_type=True, **close)
        assert [*map(type, ours.axes)] == [*map(type, theirs.axes)]
        assert_same(ours.to_numpy(), theirs.to_numpy(), rtol)
    elif isinstance(theirs, pd.Index):
        pd.testing.assert_index_equal(ours, theirs, exact=True)
    elif isinstance(theirs, pd.api.extensions.ExtensionArray):
        pd.testing.assert_extension_array_equal(ours, theirs, **close)
    elif isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.flags.c_contiguous) == (theirs.dtype, theirs.flags.c_contiguous)
        if theirs.dtype.kind == "f" and rtol:
            np.testing.assert_allclose(ours, theirs, rtol, rtol)
        elif theirs.dtype.kind == "f":
            assert np.nan_to_num(ours).tobytes() == np.nan_to_num(theirs).tobytes()
            np.testing.assert_array_equal(ours, theirs)
        elif theirs.dtype != object:
            np.testing.assert_array_equal(ours, theirs)
    elif isinstance(theirs, float | np.floating):
        np.testing.assert_allclose(ours, theirs, rtol, rtol)
    else:
        assert ours is theirs or ours == theirs


@pytest.fixture
def compare(monkeypatch):
    """Checks a call against plain pandas, and returns the labels of the calls that we answered."""

    def compare(cases, data, rtol):
        theirs, answered = {name: outcome(call, data) for name, call in cases.items()}, {}
        monkeypatch.setattr(_profile, "active", _profile.Profile())
        with accel.enabled(0), rules.closed():
            for name, call in cases.items():
                _profile.active.calls.clear()
                result, caught = outcome(call, data)
                answered[name] = {*_profile.active.calls}
                try:
                    assert_same(result, theirs[name][0], rtol)
                    assert caught == theirs[name][1]
                except AssertionError as error:
                    error.add_note(name)
                    raise
        return answered

    return compare


def calls(*sources):
    """Each expression of the table `x`, as a function."""
    return {source: eval(f"lambda x: {source}") for source in sources}


WINDOWS = [
    "x.rolling(7)",
    "x.rolling(40, min_periods=0)",
    "x.a.rolling(6, min_periods=2, center=True)",
    "x.rolling(500, min_periods=3)",
    "x.rolling(5, min_periods=1, closed='left')",
    "x.rolling('9s')",
    "x.b.rolling('20s', closed='neither', center=True, min_periods=0)",
    "x.reset_index().rolling('6s', on='time', closed='both')",
    "x.expanding(2)",
    "grouped(x, True).rolling(4, min_periods=1)",
    "grouped(x, True).b.rolling('30s')",
    "grouped(x, True).expanding()",
    "grouped(x, True).rolling(4, 1, center=True, closed='neither')",
]
DECAYS = [
    "x.ewm(span=5)",
    "x.a.ewm(halflife=3, adjust=False, min_periods=4)",
    "x.ewm(com=2, adjust=False)",
    "x.ewm(alpha=1)",
    "x.fillna(2).ewm(span=3, ignore_na=True)",
    "grouped(x, True).ewm(span=4, min_periods=2)",
]
PAIRS = (
    "x.rolling(9, min_periods=4).{}(x.f)",
    "x.a.rolling('20s', min_periods=4).{}(x.f)",
    "x.f.expanding(4).{}(x)",
    "x.iloc[:, ::-1].rolling(9, min_periods=4).{}(x.iloc[:, ::-1].shift())",
    "pd.DataFrame(x.values).rolling(9, min_periods=4).{}(pd.Series(x.f.values))",
    "x.rolling(12, min_periods=4).{}(x.shift())",
)
# In a window of equal values, older versions divide rounding noise by zero.
NOISE = "" if _pandas.VERSION >= "3.1" else ".replace([np.inf, -np.inf], np.nan)"
AXES = "x.{}()", "x.{}(axis=1)", "x.a.{}()", "x.{}(axis=None)"


def each(forms, names):
    return [form.format(name) for form in forms for name in names.split()]


def methods(objects, *names):
    return [f"{x}.{name}" for x in objects for name in names]


RANKS = [
    f"rank(method='{x}', pct={y}, ascending={not y})"
    for x in ("average", "min", "max", "first", "dense")
    for y in (False, True)
]
# For each label: calls that we answer to the bit on float64, and those that we round otherwise.
ANSWERED = {
    "window": (
        methods(WINDOWS, "min()", "max()", "count()", "quantile(1)")
        + methods(WINDOWS[:2] + WINDOWS[8:-1], "rank()", "rank(pct=True, ascending=False)"),
        methods(
            WINDOWS,
            "sum()",
            "mean()",
            "var(ddof=0)",
            "std()",
            "sem()",
            *[f"{name}()" for name in _pandas.MOMENTS],
            "median()",
            "quantile(0.3)",
        )
        + methods(
            WINDOWS[1:2],
            *[f"quantile(0.5, '{x}')" for x in ("lower", "higher", "nearest", "midpoint")],
        )
        + methods(DECAYS, "mean()", "var()", "std()")
        + methods(DECAYS[::5], "sum()"),
    ),
    "window.cov, corr": ([], each(PAIRS, "cov") + [x + NOISE for x in each(PAIRS, "corr")]),
    "groupby": (
        methods(
            ["grouped(x)", "grouped(x).a"], "min()", "max(min_count=15)", "transform('max')", *RANKS
        )
        + methods(
            ["grouped(x[['a', 'b']].fillna(4), True)", "grouped(x.b.fillna(4), True)"],
            "idxmin()",
            "idxmax()",
        ),
        methods(["grouped(x)"], "median()", "transform('median')", "sum()", "sum(min_count=15)")
        + methods(["grouped(x.astype('float32') * 1e6)", "grouped(x).a"], "median()")
        + methods(
            ["grouped(x)", "grouped(x, True).a"],
            "mean()",
            "std()",
            "var(ddof=0)",
            "transform('mean')",
            *[f"{name}()" for name in _pandas.MOMENTS],
        ),
    ),
    **{name: (each(AXES, name), []) for name in ("min", "max")},
    **{
        name: ([], each(AXES, name))
        for name in ["sum", "mean", "median", "var", "std", *_pandas.MOMENTS]
    },
    **{
        name: ([f"x[['a', 'b']].{name}()", f"x.fillna(3).{name}(axis=1)", f"x.b.{name}()"], [])
        for name in ("idxmin", "idxmax")
    },
    "groupby.quantile": (
        [f"grouped(x).quantile([0, 0.3], '{x}')" for x in ("lower", "higher")],
        ["grouped(x).a.quantile(0.3)", "grouped(x, True).quantile([0.5], 'midpoint')"],
    ),
    "quantile": (
        [],
        ["x.quantile([0, 0.3, 1])", "x.quantile(0.6, axis=1)", "x.a.quantile(0.5, 'nearest')"],
    ),
    "rank": ([*methods(["x", "x.b"], *RANKS), "x.rank(axis=1, pct=True)"], []),
    "cumulative": (
        each(AXES[:3], "cummin cummax"),
        [*each(AXES[:3], "cumsum"), "(x.abs() / 5).cumprod()"],
    ),
    "fill": ([*each(AXES[:2], "ffill bfill"), "x.ffill(limit=2)", "x.bfill(limit=1)"], []),
    "DataFrame.corr": ([], ["x.corr()", "x.corr(min_periods=100)"]),
    "DataFrame.cov": ([], ["x.cov()", "x.cov(min_periods=100)"]),
    "corrwith": (
        [],
        [
            "(y := x.reset_index(drop=True)).corrwith(y.shift())",
            "(y := x.set_axis(pd.date_range('2020', periods=ROWS))).corrwith(y**2, axis='columns')",
        ],
    ),
    "Series.corr": ([], ["x.a.corr(x.f)", "x.corrwith(x.f)"]),
    "Series.cov": ([], ["x.a.cov(x.f)", "x.a.cov(x.b, ddof=0)"]),
    "factorize": (
        [
            "x.b.factorize()",
            "x.b.factorize(True, False)",
            "x.groupby(['b', 'c'], sort=False).size()",
            "pd.factorize(x.index.where(x.a > 4).to_numpy())",
            "x.groupby(['b', labels(x)], observed=True).size()",
        ],
        [],
    ),
    "nunique": (["grouped(x).b.nunique()", "grouped(x).b.nunique(dropna=False)"], []),
    "searchsorted": (["pd.cut(x.b, [0, 5, 6.5], right=False)", "pd.qcut(x.b, 2, False)"], []),
    "unique": (["x.b.unique()", "x.b.nunique()"], []),
    "value_counts": (["x.b.value_counts()", "x.b.value_counts(dropna=False, sort=False)"], []),
    "duplicated": (
        [
            f"x.{y}duplicated(keep={keep!r})"
            for y in (
                "b.",
                "iloc[:, 1:3].",
                "assign(b=np.arange(ROWS) % 140, c=x.b > 5)[['c', 'b']].",
            )
            for keep in ("first", "last", False)
        ],
        [],
    ),
    "isin": (["x.b.isin(x.b[:20])", "x.b.isin(x.b[:20].dropna())"], []),
    "argsort": (
        [
            f"x.sort_values('b', kind='stable', ascending={y}, na_position='{z}')"
            for y in (True, False)
            for z in ("first", "last")
        ]
        + ["x.sort_values('a', ascending=False)"],
        [],
    ),
    "lexsort": (
        [
            "x.sort_values(['b', 'c'])",
            "x.sort_values(['b', 'time'], ascending=[False, False], na_position='first')",
        ],
        [],
    ),
}
# These come to us only in part, or not at all.
OTHERS = (
    [
        "x.sort_values('b')",
        "x.b.sort_values(ascending=False)",
        "x.rank(na_option='top')",
        "x.rank(method='odd')",
        "x.ffill(limit=0)",
        "x.ffill(limit_area='inside')",
        "x.min(skipna=False)",
        "x.b.isin([3, 4])",
        "x.idxmax()",
        *[
            f"x.assign(n=range(ROWS)).duplicated({y})"
            for y in ("['n', 'a']", "['n', 'z']", "keep=1")
        ],
        "x.b.where(x.a > 4, -np.inf).where(x.c > 4).head(40).clip(upper=-np.inf).idxmax()",
        "grouped(x).quantile(0.5, 'nearest')",
        "grouped(x).quantile(2)",
        "x.iloc[[0, 1], :2].where(np.eye(2, dtype=bool)).cov(min_periods=0)",
        *methods(WINDOWS[2:8], "rank()"),
        *methods(
            WINDOWS[:1],
            "rank('min')",
            "first()",
            "nunique()",
            "quantile(2)",
            "quantile(0.5, 'odd')",
        ),
        "x.rolling(0).max()",
        "grouped(x).rolling(3).max()",
        "x.rolling(3, step=2).max()",
        "x.assign(s='a').rolling(3).max()",
    ],
    [
        "x.sum(min_count=100)",
        "x.d.sum(min_count=1)",
        "x.d.mean()",
        "x.e.std()",
        "x.var(ddof=3, axis=1)",
        "x.sem()",
        *methods(
            [
                "(x.astype(float) * 1e160)",
                "grouped(x.astype(float) * 1e160)",
                "(x.astype(float) * 1e160).rolling(5)",
            ],
            "std()",
        ),
        "pd.DataFrame(x.values).rolling(3).mean()",
        "x.cumprod()",
        "x.describe()",
        "x.corrwith(x.shift(), axis=1)",
        "x.corr('spearman')",
        "x.d.corr(x.a)",
        "x.rolling(5).cov()",
        "x.ewm(span=3).corr(x.f)",
        "x.ewm(span=3, ignore_na=True).mean()",
        "x.ewm(com=1, adjust=False).mean()",
        "(x.a.astype(float) * 1e200).corr(x.f.astype(float))",
        *each(["(x.astype(float) / 1e9).{}()", "x.rolling(5).{}()"], "skew kurt"),
        "x.ewm(span=3).var(bias=True)",
        "x.ewm(halflife='3s', times=x.index).mean()",
        "x.assign(s='a').rolling(3).mean(numeric_only=True)",
        "grouped(x, True).rolling(5, min_periods=3).cov(x.f)",
        *methods(
            ["grouped(x)"],
            "median(skipna=False)",
            "cumsum()",
            "skew(ddof=0)",
            "idxmax()",
        ),
    ],
)


RARER_KINDS = "infinite", "zeros", "float32", "int64", "Float64", "double[pyarrow]"


@pytest.mark.parametrize(
    "kind", ["float64", *[pytest.param(x, marks=pytest.mark.slow) for x in RARER_KINDS]]
)
@pytest.mark.parametrize("label", [*ANSWERED, "others"])
def test_results_are_those_of_pandas(compare, label, kind):
    if "pyarrow" in kind:
        pytest.importorskip("pyarrow")
    exact, rounded = ANSWERED.get(label, OTHERS)
    if label == "window" and kind != "float64":
        # Every dtype is converted before the windows are read.
        exact, rounded = exact[::11], rounded[::13]
    elif kind in ("Float64", "double[pyarrow]"):
        # These dtypes are declined before any option is read.
        exact, rounded = exact[::4], rounded[::4]
    answered = compare(calls(*exact), table(kind), 0)
    answered |= compare(calls(*rounded), table(kind), 2e-5 if kind == "float32" else 1e-7)
    if kind == "float64" and label in ANSWERED:
        assert [name for name in answered if f"pandas.{label}" not in answered[name]] == []


def assert_answered(compare, sources, data):
    """`sources` has, for each label, calls that we must answer to the bit."""
    for label, own in sources.items():
        answered = compare(calls(*own), data, 0)
        assert [name for name in own if f"pandas.{label}" not in answered[name]] == []


JOINS = "left", "right", "inner", "outer"
ORDERS = [f"ascending={x}, na_position='{y}'" for x in (True, False) for y in ("first", "last")]


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("dtype", ["int64", "Int64", "datetime64[ns, UTC]"])
def test_merges_keep_the_order_of_rows(compare, dtype, repeats):
    rng = np.random.default_rng(0)
    left = pd.DataFrame({"key": rng.integers(0, 60, ROWS) * 10**15, "a": range(ROWS)})
    right = pd.DataFrame({"key": rng.choice(80, 50, repeats) * 10**15, "b": range(50)})
    merges = [f"x[0].merge(x[1], '{how}', sort={y})" for how in JOINS for y in (False, True)]
    assert_answered(compare, {"merge": merges}, [x.astype({"key": dtype}) for x in (left, right)])


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_integers_keep_their_dtype_and_their_mask(compare, dtype):
    frame = table("int64").astype(dtype)
    gaps = frame.mask(frame > 20) if dtype == "Int64" else frame
    statistics = "sum()", "min()", "max()", "sum(min_count=1)"
    assert_answered(compare, {"groupby": methods(["grouped(x)"], *statistics)}, frame)
    sources = {
        "groupby": methods(["grouped(x)", "grouped(x[x.a > 0], True)"], "median()", "rank()"),
        "factorize": ["x.a.factorize()", "x.a.factorize(True, False)", "x.groupby('a').size()"],
        "unique": ["x.a.unique()"],
        "value_counts": ["x.a.value_counts()"],
        "duplicated": ["x.a.duplicated(False)"],
        "argsort": [f"x.sort_values('a', kind='stable', {order})" for order in ORDERS],
    }
    assert_answered(compare, sources, gaps)


def test_quantiles_by_group_of_long_columns(compare, monkeypatch):
    monkeypatch.setattr(groups, "_LONG_COLUMN", ROWS)
    sources = {
        "groupby": ["grouped(x).median()"],
        "groupby.quantile": ["grouped(x).quantile([0.2, 1], 'lower')"],
    }
    assert_answered(compare, sources, table("float64").abs().round())


def test_times_are_sorted_and_made_from_nanoseconds(compare):
    counts = np.random.default_rng(0).permutation(ROWS) * 10**16
    counts[[4, 9]] = np.iinfo(np.int64).min
    sources = {
        "to_datetime": ["pd.to_datetime(x)", "pd.to_datetime(x.values, utc=True)"],
        "argsort": [f"pd.to_datetime(x).sort_values({order})" for order in ORDERS],
    }
    assert_answered(compare, sources, pd.Series(counts, name="n"))
    compare(calls("pd.to_datetime(x[4:5])", "pd.to_datetime(x, unit='us')"), pd.Series(counts), 0)


def test_arrows_integers(compare):
    pytest.importorskip("pyarrow")
    sources = {
        "factorize": ["x.a.factorize(True)", "x.groupby('a', sort=False).size()"],
        "unique": ["x.a.unique()"],
        "value_counts": ["x.a.value_counts()"],
        "groupby": ["grouped(x).median()", "grouped(x).rank()"],
    }
    assert_answered(compare, sources, table("int64").astype("int64[pyarrow]"))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("dtype", ["str", "string[pyarrow]", "large_string[pyarrow]"])
def test_text_keys(compare, dtype, gaps):
    pytest.importorskip("pyarrow")
    dtype = pd.StringDtype("pyarrow", np.nan) if dtype == "str" else dtype
    rng = np.random.default_rng(0)
    words = ["", "a", "a\0", "ab", "B", "é", "\uffff", "😀", "a rather long key", *[None] * gaps]
    chunks = [pd.Series(rng.choice(np.array(words, object), ROWS), dtype=dtype) for _ in "ab"]
    frame = pd.concat(chunks, ignore_index=True).to_frame("key")[3:]
    frame["a"] = rng.integers(0, 5, len(frame))
    sources = {
        "factorize": [
            *["x.key.factorize()", "x.key.factorize(True)", "x.key.array.factorize()"],
            *["x.groupby('key').a.sum()", "x.groupby('a').key.nunique()", "x.key.duplicated()"],
            # pandas finds the groups in the course of our answer.
            "x.groupby('key').a.quantile(0.5)",
        ],
        "unique": ["x.key.unique()"],
        "value_counts": ["x.key.value_counts()", "x.key.value_counts(sort=False)"],
        "isin": ["x.key.isin(['a', 'é', 'c'])", "x.key.isin(x.key[:4].dropna())"],
        "duplicated": ["x.drop_duplicates()"],
        "argsort": [f"x.sort_values('key', {order})" for order in ORDERS],
        "lexsort": [f"x.sort_values(['key', 'a'], {order})" for order in ORDERS],
        # Before 3.1, pandas can't sort a merge's keys if they differ only after a zero byte.
        "merge": [
            f"x[x.key.str.len().ne(2).fillna(True)].merge(x{rows}, '{how}', 'key')"
            for how in JOINS
            for rows in (
                "[:12].replace('a\\0', 'c')",
                "[:4].replace('a\\0', 'c').drop_duplicates('key')",
            )
        ],
        "join": ["x.merge(x.dropna().drop_duplicates('key')[1:], 'left', 'key')"],
    }
    assert_answered(compare, sources, frame)
    others = "x.groupby('key', dropna=False).size()", "x.key.value_counts(dropna=False)"
    compare(calls(*others, "x.key.isin(x.key[:20])", "x.key.isin([None, 'a'])"), frame, 0)


def test_text_is_rehearsed_for_the_background_compiler(monkeypatch):
    pytest.importorskip("pyarrow")
    keys = pd.Series(np.arange(9000) % 300).astype(str).astype("string[pyarrow]")
    rehearsals, seen = [], []

    def factorize_strings(strings, **options):
        seen.append((strings.size, len(real(strings, **options)[1]), options))
        if len(seen) == 1:
            raise jit.NotCompiled

    real = cpu.factorize_strings
    monkeypatch.setattr(cpu, "factorize_strings", factorize_strings)
    monkeypatch.setattr(rehearsal, "_posted", set())
    monkeypatch.setattr(background, "suggest", lambda *x: rehearsals.append(pickle.dumps(x)))
    with accel.enabled(0):
        assert len(keys.unique()) == 300
    function, *arguments = pickle.loads(*rehearsals)
    function(*arguments)
    (size, _, options), (own_size, distinct, own_options) = seen
    assert (own_size, own_options) == (size, options)
    assert 30 < distinct < 1000


def test_no_function_has_changed():
    with accel.enabled():
        assert _pandas.TARGETS
        assert not _switch.left_alone


def test_a_changed_function_is_left_alone_with_one_warning(monkeypatch):
    target = next(x for x in _pandas.TARGETS if x.label == "pandas.rank")
    monkeypatch.setattr(_pandas, "TARGETS", [target._replace(fingerprint="00000000")])
    monkeypatch.setattr(_switch, "left_alone", {})
    code = pd.core.algorithms.rank.__code__
    with pytest.warns(RuntimeWarning, match="leaves alone pandas.rank") as caught:
        accel.install()
    accel.uninstall()
    with accel.enabled():
        assert pd.core.algorithms.rank.__code__ is code
    assert len(caught) == 1


@pytest.mark.parametrize("version", ["", "pd.__version__ = '9.0.0'"])
def test_small_tables_load_no_kernels_and_an_unknown_version_warns(version):
    program = f"""
import sys, pandas as pd, numbaops.accel
{version}
numbaops.accel.install()
pd.DataFrame({{"a": [1.0, 2], "b": 3}}).sort_values(["a", "b"]).rolling(2).mean().rank()
assert "llvmlite" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stderr.count("leaves alone pandas 9.0.0") == bool(version)
