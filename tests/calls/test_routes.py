"""Each route to NumPy gives what its kernel gives, and leaves alone what it can't."""

import inspect
import itertools
from unittest import mock

import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls.common import functions
from numbaops._calls.routes import blocks, numpy_versions, rules
from tests.support.route_comparison import ROUTES, always, by_route, check_route

pytestmark = pytest.mark.draft_kernels

RNG = np.random.default_rng(5)
NANS = np.array([0x7FF8 << 48, 0xFFF8 << 48, (0x7FF8 << 48) + 9], np.uint64).view(np.float64)
PLAIN = RNG.standard_normal((6, 90)).round(1) + 0.0
ODD = np.where(RNG.random(PLAIN.shape) < 0.3, RNG.choice([*NANS, -0.0, 0.0], PLAIN.shape), PLAIN)
GAPS = np.where(PLAIN > 1, np.nan, PLAIN)
FLOATS = [PLAIN, ODD, GAPS, ODD.T, ODD[::-1, ::2], ODD[0, :9], ODD.astype("f4"), ODD[:1]]
IDS = RNG.integers(0, 40, (6, 90))
BYTES, TRUTHS = IDS.astype("u1"), IDS > 38
TIMES = np.where(IDS[0] > 35, np.datetime64("NaT", "s"), IDS[0].astype("M8[s]"))
TEXT = IDS.astype("U2")
EDGES = np.array([-1, -0.5, 0, 0, 0.3, 1, 1])
EXTREMES = [[1.7e308, 1.6e308], [-np.inf, np.inf], [np.inf, 1], [-0.0, -0.0], [-5e-324, 0]]


def calls(arrays, *options):
    return [((x,), each) for x in arrays for each in options or [{}]]


def pairs(*arguments, **options):
    return [(each, options) for each in arguments]


AXES = {"axis": None}, {"axis": -1}, {"axis": 0}
ALONG = {}, {"axis": 1}, {"axis": 0, "keepdims": True}
LIKE = calls([ODD.T, IDS.tolist()], {}, {"dtype": "f4", "order": "C"}, {"shape": (2, 3)})
TESTS = [
    *calls([ODD, ODD.T, np.array(-np.inf), -IDS], {}),
    *calls([ODD], {"where": IDS > 9}, {"where": IDS > 9, "out": TRUTHS}, {"out": TRUTHS}),
]
COUNTS = calls([ODD, ODD.T, TRUTHS, IDS.reshape(6, 9, 10), GAPS.astype("f2")], *ALONG)
APART = PLAIN.astype("f4") + 9
SIGNALLING = np.where(PLAIN > 1, np.array(0x7FF1 << 48).view("f8"), PLAIN + 9)
SORTS = calls([*FLOATS, BYTES, TIMES, BYTES.reshape(6, 9, 10).transpose(1, 2, 0)], *AXES)
PARTITIONS = [
    ((x, kth), axis) for x in (ODD, BYTES, IDS[0]) for kth in (2, [-1, 3]) for axis in AXES
]
MEDIANS = [
    *calls([PLAIN, ODD[:, 1:], BYTES, np.sort(BYTES, None), IDS + 2**60], {}, {"keepdims": True}),
    *calls(np.array(EXTREMES)),
    *calls([IDS.reshape(90, 2, 3).transpose(1, 2, 0)], {"axis": 2}, {"axis": (0, 2)}),
    *calls([IDS, BYTES[:, 1:]], {"axis": 1}),
]
QUANTILES = [
    *pairs(
        (ODD, [0.3, 1]), (ODD[:2].astype("f4"), 0.3), (IDS + 2**60, [[0.3]]), (BYTES, 0), axis=0
    ),
    *pairs(*[(np.array(x), 0.3) for x in EXTREMES], (GAPS, [0.01, 0.7])),
    *[((PLAIN, [0.3, 0.5]), {"method": x, "axis": 1}) for x in ("hazen", "midpoint", "nearest")],
]
CASES = {
    "zeros_like": LIKE,
    "ones_like": LIKE,
    "full_like": pairs((ODD.T, -0.0), (IDS, 2.7), (IDS, np.nan), (BYTES, 200)),
    **dict.fromkeys(["signbit", "isnan", "isinf", "isfinite"], TESTS),
    **dict.fromkeys(["count_nonzero", "nancount", "anynan", "allnan", "any", "all"], COUNTS),
    **dict.fromkeys(["min", "max", "nanmin", "nanmax"], calls([TRUTHS, IDS, APART], *ALONG)),
    **dict.fromkeys(["argmin", "argmax"], calls([ODD, ODD.T, TRUTHS], *ALONG)),
    **dict.fromkeys(["nanargmin", "nanargmax"], calls([BYTES, ODD, SIGNALLING], *ALONG)),
    "sort": SORTS,
    "argsort": SORTS,
    **dict.fromkeys(["partition", "argpartition"], PARTITIONS),
    "lexsort": calls([(ODD[0], IDS[0] // 9), [TEXT[0], TRUTHS[0]], IDS // 9]),
    "median": MEDIANS + calls([GAPS[:, :40], GAPS[:2].astype("f4")], {"axis": 1}),
    "nanmedian": MEDIANS + calls([ODD, GAPS[:, :2]], {"axis": 1}, {"axis": 0, "min_count": 5}),
    **dict.fromkeys(["quantile", "nanquantile", "percentile", "nanpercentile"], QUANTILES),
    "unique": calls(
        [ODD.T, ODD[0, :30], IDS, IDS[0, :9], TEXT],
        {},
        {"return_counts": True},
        {"equal_nan": False},
        {"return_inverse": True},
    ),
    "isin": [
        *pairs(
            (ODD.T, ODD[0, :9]),
            (ODD.T, ODD[0]),
            (IDS.T, IDS[0, :20]),
            (IDS[0], IDS[1]),
            (IDS, 7),
            (TIMES, TIMES),
        ),
        *pairs((TEXT.T, TEXT[0, :9]), (IDS + 2**60, PLAIN[0]), (PLAIN, IDS + 2**60)),
        *pairs((ODD, ODD[0, :9]), (IDS, IDS[0, :20] * 10**9), (ODD[0, 0, ...], 0.0), invert=True),
    ],
    "searchsorted": [
        *pairs((EDGES, ODD), (EDGES, ODD.T), (EDGES, 0.0), (np.sort(TIMES), TIMES)),
        *pairs((np.sort(ODD[0]), ODD), (EDGES, IDS), side="right"),
        *pairs((ODD[0], ODD), sorter=np.argsort(ODD[0])),
    ],
    "digitize": [
        *pairs((ODD, EDGES), (ODD.T, EDGES[::-1]), (0.3, EDGES[::-1])),
        *pairs((ODD, EDGES), (ODD, EDGES[::-1]), (ODD, EDGES[2:4]), right=True),
    ],
    "bincount": calls([IDS[0], IDS[0].tolist(), -IDS[0]], {}, {"minlength": 50}),
    "histogram": [
        *calls([PLAIN, IDS, ODD, TRUTHS], {}, {"bins": EDGES}, {"range": (-1, 1), "density": True}),
        *calls([PLAIN], {"bins": "auto"}, {"weights": 10.0**IDS}),
        *calls([ODD], {"bins": EDGES, "weights": 10.0**IDS}),
    ],
    "histogram2d": pairs((PLAIN[0], PLAIN[1]), (ODD[0], PLAIN[1], [EDGES, 3])),
}


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_equals_its_kernel(name):
    for k, (arguments, options) in enumerate(CASES[name]):
        assert check_route(name, arguments, options, always), k


# Values for each optional parameter of a function that has a route. A function among them is given
# the first argument.
OPTIONS = {
    "assume_unique": [True],
    "axis": [None, 0, -1, (0,), 2],
    "bins": [3, 0, EDGES, EDGES[::-1], "sturges"],
    "casting": ["no", "unsafe"],
    "default": [-1, 0.5],
    "density": [True],
    "descending": [True, False],
    "device": ["cpu", "gpu"],
    "dtype": ["f4", bool],
    "equal_nan": [False],
    "index_dtype": ["i4"],
    "initial": [True, False],
    "invert": [True],
    "keepdims": [True, False, 1],
    "kind": ["stable", "quicksort", "sort", "table"],
    "interpolation": ["lower"],
    "method": ["lower"],
    "min_count": [1, 1000, -1, 0.0, None],
    "minlength": [50, -1, 2.0],
    "order": ["C", "F", "x"],
    "out": [np.ones((), bool), np.ones((), np.intp), np.ones(()), lambda x: np.ones(x.shape, bool)],
    "overwrite_input": [True],
    "range": [(-1, 1), (1, -1), [(-1, 1), (0, 2)]],
    "return_counts": [True],
    "return_index": [True],
    "return_inverse": [True],
    "right": [True],
    "shape": [(2, 3), -1],
    "side": ["right", "middle"],
    "signature": ["d->?"],
    "sorted": [False],
    "sorter": [
        lambda x: np.argsort(x),
        lambda x: np.argsort(x)[1:],
        lambda x: np.argsort(x).astype("i4"),
    ],
    "stable": [True, False],
    "subok": [False],
    "weights": [lambda x: np.arange(x.size).reshape(x.shape) / 7, lambda x: np.ones(x.shape, int)],
    "where": [False, lambda x: np.arange(x.size).reshape(x.shape) % 3 == 0],
}
# The required arguments with which those are tried, where they aren't one array of floats.
REQUIRED = {
    "full_like": [(ODD.T, 2.5)],
    "count_nonzero": [(IDS,)],
    **{name: [(TRUTHS,), (~TRUTHS,)] for name in ["any", "all", "min", "max"]},
    **{name: [(TRUTHS,), (SIGNALLING,)] for name in ["nanmin", "nanmax"]},
    **{name: [(BYTES,), (GAPS,)] for name in ["nanargmin", "nanargmax"]},
    "partition": [(ODD.T, 2)],
    "argpartition": [(ODD, 2)],
    "lexsort": [((IDS // 9, ODD),)],
    "median": [(PLAIN,), (IDS,)],
    "nanmedian": [(GAPS,), (IDS,)],
    **dict.fromkeys(["quantile", "percentile"], ((PLAIN, 0.3),)),
    **dict.fromkeys(["nanquantile", "nanpercentile"], ((GAPS, 0.3),)),
    "unique": [(ODD,), (IDS,), (IDS[0, :9],), (TEXT,)],
    "isin": [(ODD, ODD[0, :9]), (ODD, ODD[0]), (IDS, IDS[0, :20]), (TEXT, TEXT[0, :9])],
    "searchsorted": [(EDGES, ODD)],
    "digitize": [(ODD, EDGES)],
    "bincount": [(IDS[0],)],
    "histogram": [(PLAIN,)],
    "histogram2d": [(PLAIN[0], PLAIN[1])],
}


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_honours_or_declines_each_pair_of_options(name):
    parameters = inspect.signature(getattr(nbo, name)).parameters.values()
    optional = [x.name for x in parameters if x.default is not x.empty]
    choices = [(key, value) for key in optional for value in OPTIONS[key]]
    for arguments in REQUIRED.get(name, [(ODD.T,)]):
        assert check_route(name, arguments, {}, always)
        for pair in itertools.combinations_with_replacement(choices, 2):
            if pair[0] is pair[1] or pair[0][0] != pair[1][0]:
                options = {k: x(arguments[0]) if inspect.isfunction(x) else x for k, x in pair}
                check_route(name, arguments, options, always)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("zeros_like", [np.array(["a"])], {}),
        ("ones_like", [PLAIN], {"dtype": object}),
        ("isnan", [np.ones(2, np.longdouble)], {}),
        ("isnan", [PLAIN], {"out": np.ma.array(TRUTHS)}),
        ("any", [TRUTHS], {"where": TRUTHS}),
        ("argmax", [PLAIN], {"axis": True}),
        ("nanargmax", [np.array([np.nan, -np.inf])], {}),
        ("max", [np.array([0.0, -0.0])], {}),
        ("min", [ODD], {}),
        ("nanmin", [NANS], {}),
        ("nanmedian", [NANS], {}),
        ("argmax", [IDS.reshape(6, 9, 10).T], {"axis": 1}),
        ("sort", [PLAIN], {"descending": True}),
        ("sort", [PLAIN.T + 1j], {}),
        ("sort", [PLAIN], {"kind": "stable", "stable": True}),
        ("argsort", [np.array([1, None])], {}),
        ("median", [PLAIN[:0]], {}),
        ("unique", [IDS], {"sorted": False}),
        ("isin", [IDS, IDS.astype("u8")], {}),
        ("searchsorted", [np.arange(3, dtype="u8"), IDS], {}),
        ("digitize", [PLAIN, np.array([0, np.nan, 1])], {}),
        ("histogram", [PLAIN, [0, np.nan, 1]], {}),
        ("histogram", [IDS, np.array([0, 2**60])], {}),
    ],
)
def test_where_numpy_would_differ_the_route_declines(name, arguments, options):
    assert by_route(name, arguments, options, always) is None


@pytest.mark.parametrize("name", ["argsort", "searchsorted"])
def test_a_large_array_takes_the_route_only_if_it_is_in_order(name):
    ascending = np.arange(20_000.0)
    trending = ascending + RNG.normal(0, 9, ascending.size)
    for x, expected in ((ascending, True), (ascending[::-1], True), (trending, False)):
        arguments = (x,) if name == "argsort" else (ascending[::99], x)
        assert check_route(name, arguments, {}) == expected


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_slices_of_one_element_take_the_route_at_any_size(name):
    x = np.resize(ODD, (100_000, 1))
    assert check_route(name, (x,), {})


@pytest.mark.parametrize("name", ["sort", "partition", "argpartition"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_blocks_of_slices_on_threads_give_the_whole_result(name, axis, monkeypatch, threads):
    threads(3)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 300)
    x = np.resize(ODD, (70, 5, 11)).transpose(2, 0, 1)[::-1]
    assert check_route(name, (x,) if name == "sort" else (x, 3), {"axis": axis}, always)


@pytest.mark.parametrize("name", ["sort", "partition"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_broadcast_array_gets_the_same_layout_by_route_and_by_kernel(name, axis):
    x = np.broadcast_to(np.resize(ODD, (70, 1, 11)), (70, 5, 11))
    assert check_route(name, (x,) if name == "sort" else (x, 3), {"axis": axis}, always)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError("no room")])
def test_an_exception_in_a_block_reaches_the_caller(error, threads):
    def work(block):
        if block[0, 0] == 2:
            raise error
        return block

    threads(3)
    x = np.arange(4, dtype="u1")[:, None].repeat(blocks.BLOCK_ELEMENTS, 1)
    with pytest.raises(error if isinstance(error, type) else type(error)):
        blocks.mapped(work, x, 1, x.copy())


def test_no_block_begins_after_an_interrupt(threads):
    begun = []

    def work(block):
        begun.append(block)
        raise KeyboardInterrupt

    threads(2)
    with pytest.raises(KeyboardInterrupt):
        blocks.mapped(work, x := np.empty((20, blocks.BLOCK_ELEMENTS), bool), 1, x)
    assert len(begun) <= 2


def test_large_ids_that_round_to_one_float_do_not_match_each_other(both_ways):
    assert not nbo.isin(2**60 + np.arange(3), np.arange(40.0)).any()


@pytest.mark.parametrize("name", ["bincount", "lexsort"])
def test_numpy_gets_a_copy_where_it_trusts_two_passes_to_agree(name, monkeypatch):
    x, given = BYTES[0] if name == "bincount" else BYTES, []
    monkeypatch.setattr(numpy_versions, name, lambda a, *options: given.append(a) or a)
    assert by_route(name, (x,), {})
    assert not np.shares_memory(given[0], x)


def test_no_plan_outlives_the_opening_or_closing_of_its_route(monkeypatch):
    x, calls = IDS[0], []
    monkeypatch.setattr(numpy_versions, "bincount", lambda *given: calls.append(1) or np.zeros(1))
    nbo.bincount(x)
    with rules.only(ROUTES):
        nbo.bincount(x)
        with rules.closed():
            nbo.bincount(x)
        nbo.bincount(x)
    nbo.bincount(x)
    assert len(calls) == 2


@pytest.mark.parametrize(
    "name", ["sort", "median", "unique", "argmax", "isnan", "ones_like", "isin", "searchsorted"]
)
def test_a_route_serves_vectors_of_other_lengths_without_reading_the_arguments_again(name):
    rng, function = np.random.default_rng(0), getattr(nbo, name)
    op, count = functions._registry[name].op, 1 + (name in ("isin", "searchsorted"))
    with rules.only(ROUTES), mock.patch.object(op, "accept", wraps=op.accept) as accept:
        for length in range(40, 60):
            arrays = [np.sort(rng.integers(99, size=length + k)) for k in range(count)]
            np.testing.assert_array_equal(
                function(*arrays), getattr(np, name)(*arrays), strict=True
            )
    assert accept.call_count == 1
