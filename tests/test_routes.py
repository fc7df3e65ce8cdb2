"""Each route to NumPy gives what its kernel gives, and leaves alone what it can't."""

import warnings

import numpy as np
import pytest

import numbaops as nbo
from numbaops._calls import routes

# Taken before any test closes them.
ROUTES = dict(routes.active)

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
SORTS = calls([*FLOATS, BYTES, TIMES], *AXES)
MEDIANS = [
    *calls([PLAIN, ODD[:, 1:], BYTES, np.sort(BYTES, None), IDS + 2**60], {}, {"keepdims": True}),
    *calls(np.array(EXTREMES)),
    *calls([IDS, BYTES[:, 1:]], {"axis": 1}),
]
CASES = {
    "empty_like": LIKE,
    "zeros_like": LIKE,
    "ones_like": LIKE,
    "full_like": pairs((ODD.T, -0.0), (IDS, 2.7), (IDS, np.nan), (BYTES, 300)),
    **dict.fromkeys(["signbit", "isnan", "isinf", "isfinite"], TESTS),
    "count_nonzero": calls([ODD, TRUTHS, ODD[:0]]),
    **dict.fromkeys(["any", "all", "min", "max", "nanmin", "nanmax"], calls([TRUTHS], *ALONG)),
    **dict.fromkeys(["argmin", "argmax"], calls([ODD, ODD.T, TRUTHS], *ALONG)),
    **dict.fromkeys(["nanargmin", "nanargmax"], calls([BYTES], *ALONG)),
    "sort": SORTS,
    "argsort": SORTS,
    "lexsort": calls([(ODD[0], IDS[0] // 9), [TEXT[0], TRUTHS[0]], IDS // 9, (IDS[0], IDS[0, 1:])]),
    "median": MEDIANS + calls([GAPS[:, :40], GAPS[:2].astype("f4")], {"axis": 1}),
    "nanmedian": MEDIANS,
    "unique": calls(
        [ODD, ODD[0, :30], IDS, IDS[0, :9], TEXT], {}, {"return_counts": True}, {"equal_nan": False}
    ),
    "isin": [
        *pairs((ODD.T, ODD[0, :9]), (ODD, ODD[0]), (IDS, IDS[0, :20]), (IDS, 7), (TIMES, TIMES)),
        *pairs((TEXT, TEXT[0, :9])),
        *pairs((ODD, ODD[0, :9]), (IDS, IDS[0, :20] * 10**9), (ODD[0, 0, ...], 0.0), invert=True),
    ],
    "searchsorted": [
        *pairs((EDGES, ODD), (EDGES, 0.0), (np.sort(TIMES), TIMES)),
        *pairs((np.sort(ODD[0]), ODD), (EDGES, IDS), side="right"),
        *pairs((ODD[0], ODD), sorter=np.argsort(ODD[0])),
    ],
    "digitize": [
        *pairs((ODD, EDGES), (ODD, EDGES[::-1]), (0.3, EDGES[::-1])),
        *pairs((ODD, EDGES), (ODD, EDGES[::-1]), (ODD, EDGES[2:4]), right=True),
    ],
    "bincount": calls([IDS[0], IDS[0].tolist(), -IDS[0], IDS], {}, {"minlength": 50}),
    "histogram": [
        *calls([PLAIN, IDS, ODD], {}, {"bins": EDGES}, {"range": (-1, 1), "density": True}),
        *calls([PLAIN], {"bins": "auto"}, {"weights": 10.0**IDS}),
        *calls([ODD], {"bins": EDGES, "weights": 10.0**IDS}),
    ],
    "histogram2d": pairs((PLAIN[0], PLAIN[1]), (ODD[0], PLAIN[1], [EDGES, 3])),
}


def bits(result):
    if type(result) is tuple:
        return [*map(bits, result)]
    return type(result), result.dtype, result.shape, result.tobytes()


def outcome(name, arguments, options):
    """The result's bits or the error's type, and the warnings."""
    options = {key: x.copy() if key == "out" else x for key, x in options.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = bits(getattr(nbo, name)(*arguments, **options))
        except (ValueError, TypeError, OverflowError, nbo.FallbackError) as error:
            result = type(error)
    return result[:3] if name == "empty_like" else result, [str(x.message) for x in caught]


def by_route(monkeypatch, name, *arguments, **options):
    """The `outcome` with the route open, and whether the call took it."""
    declined = []

    def route(*given):
        result = ROUTES[name](*given)
        declined.append(result is None)
        return result

    with monkeypatch.context() as patch:
        patch.setitem(routes.active, name, route)
        return outcome(name, arguments, options), True not in declined


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_equals_its_kernel(name, monkeypatch):
    assert not routes.active
    for k, (arguments, options) in enumerate(CASES[name]):
        want = outcome(name, arguments, options)
        assert by_route(monkeypatch, name, *arguments, **options) == (want, True), k


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("zeros_like", [np.array(["a"])], {}),
        ("ones_like", [PLAIN], {"dtype": object}),
        ("isnan", [np.ones(2, np.longdouble)], {}),
        ("isnan", [PLAIN], {"out": np.ma.array(TRUTHS)}),
        ("any", [TRUTHS], {"where": TRUTHS}),
        ("argmax", [PLAIN], {"axis": True}),
        ("nanargmax", [ODD], {}),
        ("sort", [PLAIN], {"descending": True}),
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
def test_where_numpy_would_differ_the_route_declines(name, arguments, options, monkeypatch):
    assert not by_route(monkeypatch, name, *arguments, **options)[1]


@pytest.mark.parametrize("name", ["argsort", "searchsorted"])
def test_a_large_array_takes_the_route_only_if_it_is_in_order(name, monkeypatch):
    ascending = np.arange(20_000.0)
    trending = ascending + RNG.normal(0, 9, ascending.size)
    for x, expected in ((ascending, True), (ascending[::-1], True), (trending, False)):
        arguments = (x,) if name == "argsort" else (ascending[::99], x)
        want = outcome(name, arguments, {})
        assert by_route(monkeypatch, name, *arguments) == (want, expected)


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_slices_of_one_element_take_the_route_at_any_size(name, monkeypatch):
    x = np.resize(ODD, (100_000, 1))
    assert by_route(monkeypatch, name, x) == (outcome(name, (x,), {}), True)


def test_routes_open_again(monkeypatch):
    monkeypatch.setitem(routes.active, "sort", ROUTES["sort"])
    with routes.closed():
        assert not routes.active
    assert routes.active == {"sort": ROUTES["sort"]}
