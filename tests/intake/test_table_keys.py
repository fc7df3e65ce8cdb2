"""Text in Arrow's buffers and categoricals, against the same calls through Python's objects."""

import contextlib
import ctypes
import gc
import itertools
import mmap
import subprocess
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import numbaops as nbo
from numbaops._calls import intake
from numbaops._calls.common.backends import cpu
from numbaops._cpu.pointers import arrow_strings, strings
from tests.conftest import drafts

pytestmark = pytest.mark.draft_kernels


def words(seed, size, nulls=0.0, kinds=40, letters="ab\0é\uffff😀"):
    """Draws from strings of many lengths, which often share a long prefix."""
    rng = np.random.default_rng(seed)
    stems = ["", "a", "a" * 7, "a" * 12, "é" * 11, "a" * 70]
    tails = [[letters[k] for k in rng.integers(0, len(letters), n % 5)] for n in range(kinds)]
    pool = ["", *[stems[rng.integers(len(stems))] + "".join(tail) for tail in tails]]
    return [None if rng.random() < nulls else pool[k] for k in rng.integers(0, len(pool), size)]


def pieces(items):
    """Uneven chunks, one of them empty, each with three items to slice off either end."""
    cuts = [0, len(items) // 7, len(items) // 7, len(items) // 2, len(items)]
    padding = ["unused", None, "also unused, and long"]
    return [padding + items[a:b] + padding for a, b in itertools.pairwise(cuts)]


def arrow(kind):
    return lambda x: pa.chunked_array([pa.array(part, kind)[3:-3] for part in pieces(x)])


def polars(dtype):
    def make(items):
        parts = [pl.Series(part).cast(dtype)[3:-3] for part in pieces(items)]
        return pl.concat(parts, rechunk=False)

    return make


def categories(items):
    return ["unused", *dict.fromkeys(x for x in items if x is not None)]


def dictionaries(items, null_encoding="mask"):
    parts = [pa.array(x).dictionary_encode(null_encoding)[3:-3] for x in pieces(items)]
    return pa.chunked_array(parts)


def repeating_dictionary(items):
    """Each row has an entry of its own, so entries repeat and can be null."""
    rows = pa.array(np.arange(len(items), dtype=np.uint16))
    return pa.DictionaryArray.from_arrays(rows, pa.array(items, pa.string()))


HOLDERS = {
    "string": arrow(pa.string()),
    "large_string": arrow(pa.large_string()),
    "string_view": arrow(pa.string_view()),
    "binary": arrow(pa.binary()),
    "large_binary": arrow(pa.large_binary()),
    "binary_view": arrow(pa.binary_view()),
    "fixed_size_binary": lambda x: pa.array(
        [b"12345", *[w if w is None else w.encode()[-5:].ljust(5) for w in x]], pa.binary(5)
    )[1:],
    "dictionaries": dictionaries,
    "repeating dictionary": repeating_dictionary,
    "pandas str": lambda x: pd.Series(["cut", *x], dtype="str")[1:].reset_index(drop=True),
    "pandas index": lambda x: pd.Index(x, dtype="string[pyarrow]"),
    "pandas arrow": lambda x: pd.arrays.ArrowExtensionArray(arrow(pa.string())(x)),
    "pandas dictionary": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(dictionaries(x))),
    "category": lambda x: pd.Series(pd.Categorical(x, categories(x))),
    "sorted category": lambda x: pd.Categorical(x),
    "object category": lambda x: pd.Categorical(x, pd.Index(categories(x), dtype=object)),
    "ordered category": lambda x: pd.Categorical(x, categories(x), ordered=True),
    "polars": polars(pl.String),
    "polars binary": polars(pl.Binary),
    "polars categorical": polars(pl.Categorical),
    "polars enum": lambda x: pl.Series(x, dtype=pl.Enum(categories(x))),
}


def calls(column, other):
    """Every use of a key, by its name."""
    x, minor = np.arange(len(column)) % 17 + 0.5, np.arange(len(column)) % 3
    every = {"return_index": True, "return_inverse": True, "return_counts": True}
    return {
        "unique": lambda: nbo.unique(column, **every),
        "first seen": lambda: nbo.unique(column, sorted=False, **every),
        "reduce_by": lambda: nbo.reduce_by(x, column, "sum"),
        "two labels": lambda: nbo.reduce_by(x, (minor, column), "sum"),
        "scan_by": lambda: nbo.scan_by(x, column, "cumsum"),
        "Labels": lambda: ((y := nbo.Labels(column)).codes, y.expand(np.arange(len(y.groups)))),
        "nunique": lambda: nbo.reduce_by(column, minor, "nunique"),
        "lexsort": lambda: nbo.lexsort((minor, column)),
        "isin": lambda: (nbo.isin(column, other), nbo.isin(other, column, invert=True)),
        "index_in": lambda: (nbo.index_in(column, other), nbo.index_in(other, column)),
        "pairs": lambda: nbo.index_in((column, minor), (column, minor[::-1])),
    }


@contextlib.contextmanager
def through_objects():
    """Columns are converted by their own libraries, and NumPy or a dict does the work."""
    with (
        mock.patch.object(intake, "read_key", intake.read),
        mock.patch.object(intake, "matched", return_value=None),
        mock.patch("numbaops._calls.labels.columns._dense", return_value=None),
        nbo.strict(False),
    ):
        yield


def described(result):
    if isinstance(result, tuple):
        return [described(x) for x in result]
    return result.dtype, result.shape, repr(result.tolist())


def assert_as_through_objects(functions):
    for name, function in functions.items():
        with through_objects():
            expected = described(function())
        assert described(function()) == expected, name


@pytest.mark.parametrize("nulls", [0, 0.2])
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_use_of_a_key(holder, nulls):
    items = words(len(holder), 400, nulls)
    if holder in ("polars", "polars enum", "sorted category"):
        # A `U` array and pandas' hash table both lose zeros.
        items = [x and x.replace("\0", "0") for x in items]
    column, other = HOLDERS[holder](items), HOLDERS[holder](items[40:10:-1])
    assert_as_through_objects(calls(column, other))


@pytest.mark.parametrize("items", [[], [None] * 9, [""] * 9, ["", None], ["one"]], ids=repr)
@pytest.mark.parametrize("holder", ["string", "string_view", "polars", "category", "dictionaries"])
def test_columns_with_hardly_any_values(holder, items):
    column = HOLDERS[holder](items)
    functions = calls(column, HOLDERS[holder](["", None, "one"]))
    with nbo.strict(False):
        assert_as_through_objects(functions)


@pytest.mark.parametrize(
    "values",
    [
        [2**60 + 1, 3, 2**60],
        [2.5, -1.0, 7.0],
        [True, False],
        pd.to_datetime(["2021", "2020", "2022"]).tz_localize("Asia/Tokyo"),
        pd.interval_range(0, 3)[::-1],
    ],
    ids=["ids", "floats", "booleans", "zoned", "intervals"],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_categories_that_are_not_text(values, ordered):
    codes = np.random.default_rng(0).integers(0, 2, 50)
    column = pd.Categorical.from_codes(codes, values, ordered=ordered)
    assert_as_through_objects(calls(column, column[:1]))
    column[::7] = None
    uses = calls(column, column[:2])
    assert_as_through_objects({k: uses[k] for k in ("reduce_by", "Labels", "nunique", "lexsort")})


@pytest.mark.parametrize("holder", ["string_view", "category", "ordered category", "polars"])
def test_beside_other_kinds_of_text(holder):
    items = words(1, 200, 0.1 * (holder != "polars"), letters="abé")
    column, x = HOLDERS[holder](items), np.arange(200.0)
    wanted = [*categories(items)[9::-1], "absent"]
    others = [np.array(wanted), np.array([None, 3, *wanted], object), set(wanted), wanted[1]]
    others += [np.ma.masked_equal(wanted, wanted[0]), np.reshape(wanted[:4], (2, 2))]
    others += [HOLDERS[name]([None, *wanted]) for name in ("pandas str", "dictionaries", "binary")]
    for other in others:
        uses = calls(column, other)
        assert_as_through_objects({name: uses[name] for name in ("isin", "index_in")})
    pairs = wanted, np.arange(len(wanted)) % 2
    given = {
        "one": lambda: nbo.reduce_by(x, column, "sum", groups=wanted),
        "two": lambda: nbo.reduce_by(x, (column, x % 2), "sum", groups=pairs),
    }
    # NumPy matches the distinct objects with the groups.
    with nbo.strict(False):
        assert_as_through_objects(given)


def test_many_strings_in_optimised_kernels():
    items = words(2, 60_000, 0.01, kinds=9000, letters="abcdefghijk\0é😀")
    distinct = sorted(set(items) - {None})
    places = {x: k for k, x in enumerate(distinct)} | {None: -1}
    with drafts(False):
        strings = intake.text_of(HOLDERS["string_view"](items)).strings
        spans = arrow_strings.spans_at(strings, np.arange(len(items)))
        data, spans = arrow_strings.packed(spans)
        hashes = arrow_strings.fingerprints(strings, bytes(range(16)))
        assert arrow_strings.confirm(strings, spans, np.arange(len(items)))
        keys = arrow_strings.sort_keys(spans, 0, 12)
    assert data.tobytes() == b"".join((x or "").encode() + b"\0" for x in items)
    assert len(set(hashes.tolist())) == len(places)
    assert (np.unique(keys, axis=0, return_inverse=True)[1].ravel() - 1).tolist() == [
        places[x] for x in items
    ]
    labels = nbo.Labels(HOLDERS["large_string"](items))
    assert labels.groups.tolist() == distinct
    assert labels.codes.tolist() == [places[x] for x in items]


def test_first_seen_codes():
    text = intake.text_of(pa.array(["b", None, "a", "b", "", None]))
    codes, first = cpu.factorize_strings(text.strings, sorted=False, index_dtype=np.dtype(np.intp))
    assert (codes.tolist(), first.tolist()) == ([0, -1, 1, 0, 2, -1], [0, 2, 4])


def test_polars_strings_that_differ_in_trailing_zeros_stay_apart():
    assert nbo.unique(pl.Series(["a\0", "a", "a\0"])).tolist() == ["a", "a\0"]


def test_the_rows_of_series_must_have_the_same_labels():
    one, other = pd.Series(["a", "b"]), pd.Series(["a", "b"], index=[1, 0])
    with pytest.raises(ValueError, match="labels of"):
        nbo.index_in((one, other), (one, one))
    with pytest.raises(ValueError, match="labels of"):
        nbo.reduce_by(pd.Series([1.0, 2.0]), other.astype("category"), "sum")


def test_labels_keep_their_own_codes():
    column = pd.Categorical(["a", "b", "a"])
    labels = nbo.Labels(column)
    column[0] = "b"
    assert labels.codes.tolist() == [0, 1, 0]


def test_strings_that_share_a_fingerprint(monkeypatch):
    real, bad = arrow_strings.fingerprints, b"0" * 16
    monkeypatch.setattr(strings, "seeds", lambda: iter([bad, bytes(range(16))]))
    monkeypatch.setattr(
        arrow_strings, "fingerprints", lambda x, seed: real(x, seed) * np.uint64(seed != bad)
    )
    for items in (["b", "a"], ["b" + "a" * 8, "a" * 9], ["a\0", "a"]):
        assert nbo.unique(pa.array(items)).tolist() == items[::-1]
        assert nbo.index_in(pa.array(items[::-1]), pa.array(items)).tolist() == [1, 0]
        assert nbo.index_in(pa.array(items), pa.array(items[:1])).tolist() == [0, -1]


def test_memory_grows_with_neither_the_longest_string_nor_objects_for_each_row():
    column = pa.array([f"{k % 2000:060}" for k in range(100_000)] + ["x" * 10**5 + c for c in "ba"])
    nbo.unique(column)
    tracemalloc.start()
    try:
        found = nbo.unique(column)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [x[-1] for x in found[-2:]] == ["a", "b"]
    assert peak < 50 * len(column)


def test_the_buffers_are_held_while_in_use_and_then_released():
    gc.collect()
    before = pa.total_allocated_bytes()
    text = intake.text_of(pa.array(["some text"] * 1000))
    assert pa.total_allocated_bytes() > before
    del text
    assert pa.total_allocated_bytes() == before


def test_the_view_of_a_null_may_hold_anything():
    views = np.array([[1, ord("a"), 0, 0], [99, 0, 2**30, 2**30]], np.int32)
    column = pa.Array.from_buffers(pa.string_view(), 2, [*map(pa.py_buffer, (b"\1", views))])
    assert nbo.Labels(column).codes.tolist() == [0, -1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
def test_no_byte_beside_a_string_is_read(at_end):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for edge in (0, 2 * page):
        address = ctypes.c_void_p(memory.ctypes.data + edge)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    memory[page : 2 * page] = ord("a")
    for length in range(20):
        data = memory[2 * page - length if at_end else page :][:length]
        buffers = [None, pa.py_buffer(np.array([0, 0, length], np.int32)), pa.py_buffer(data)]
        column = pa.Array.from_buffers(pa.string(), 2, buffers)
        assert nbo.unique(column).tolist() == sorted({"", "a" * length})
        assert nbo.isin(column, column).all()


def test_polars_needs_no_other_library():
    code = """if True:
        import sys
        sys.modules["pyarrow"] = sys.modules["pandas"] = None
        import polars as pl, numbaops as nbo
        from numbaops._cpu.compile import jit
        jit.drafting = True
        with nbo.strict():
            for dtype in pl.String, pl.Categorical:
                print(nbo.Labels(pl.Series(["b", None, "a"], dtype=dtype)).codes)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[ 1 -1  0]\n" * 2, "")


def test_index_in_refuses_to_match_the_cells_of_two_tables():
    frame = pd.DataFrame({"a": [1, 2], "b": [2, 1]})
    with pytest.raises(TypeError, match="pass a tuple of its columns"):
        nbo.index_in(frame, frame)
