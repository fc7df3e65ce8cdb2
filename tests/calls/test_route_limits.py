"""Each route on both sides of each of its limits. The sizes follow the constants in the source."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from numbaops._calls.routes import algorithms, rules
from tests.support.route_comparison import ROUTES, by_route, check_route, outcome

pytestmark = pytest.mark.draft_kernels

SHORT, LONG, SCALAR, SEARCH = (
    rules._SHORT_SLICE,
    rules._LONG_SLICE,
    rules._SCALAR_LOOP_LIMIT,
    rules._SEARCH_LIMIT,
)
TEXT, MEDIAN, IN_TABLE = rules._TEXT_LIMIT, rules._MEDIAN_LIMIT, rules._ISIN_TABLE_LIMIT


def plain(shape, dtype="f8", seed=0):
    """Finite values in no order, which seldom repeat unless the dtype is narrow."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.standard_normal(shape).astype(dtype)


def mixed(shape, dtype="f8", seed=0):
    """`plain`, with a few infinities, zeros and NaNs of both signs among floats."""
    x = plain(shape, dtype, seed)
    if x.dtype.kind == "f":
        x.flat[3::41] = np.resize([-np.nan, 0.0, -0.0, np.inf, np.nan, -np.inf], x.flat[3::41].size)
    return x


def ids(shape, distinct=50, dtype="i8", seed=0):
    return np.random.default_rng(seed).integers(distinct, size=shape).astype(dtype)


def truths(shape):
    """Some slices are all true and some all false, and the others hold both."""
    rng = np.random.default_rng(0)
    return rng.random(shape) < rng.choice([0, 0.5, 1], (shape[0], 1))


def edges(size):
    return np.sort(plain(size, seed=1))


def spanning(span):
    """Enough test elements that `isin` doesn't compare with each, the ends `span` apart."""
    return np.r_[: 2 * algorithms.MAX_COMPARISONS - 1, span]


CASES = []


def add(names, limit, make, sides, options):
    for name in names.split():
        CASES.append(pytest.param(name, limit, make, sides, options, id=f"{name}-{len(CASES)}"))


def up_to(names, limit, make, **options):
    """The route takes the arguments `make(limit)`, and the kernel takes `make(limit + 1)`."""
    add(names, limit, make, (True, False), options)


def beyond(names, limit, make, **options):
    """The kernel takes `make(limit)`, and the route takes `make(limit + 1)`."""
    add(names, limit, make, (False, True), options)


def around(names, limit, make, **options):
    """The route takes both, because it only changes its method or makes an exception there."""
    add(names, limit, make, (True, True), options)


up_to("zeros_like ones_like", rules._FILL_BYTES // 8, plain)
up_to("full_like", rules._FILL_BYTES // 4, lambda n: (ids(n), 2.5), dtype="f4")

up_to("signbit isnan isinf isfinite", rules._PREDICATE_LIMIT, mixed)
up_to("isnan", rules._FILL_BYTES, lambda n: plain(n, "u1"))
up_to("signbit", SCALAR, lambda n: plain(n, "i8"))
up_to("isnan", SCALAR, lambda n: mixed(n, "f2"))
up_to("isnan", SCALAR, mixed, where=lambda n: ids(n, 2, bool))

up_to("count_nonzero", rules._COUNT_BYTES, lambda n: ids(n, 2, bool))
up_to("count_nonzero", rules._COUNT_BYTES // 8, ids)
up_to("count_nonzero", SCALAR, mixed)

DECIDING = "any all min max nanmin nanmax"
up_to(DECIDING, SCALAR // 2, lambda n: truths((n, 2)), axis=1)
beyond(DECIDING, LONG - 1, lambda n: truths((SCALAR, n)), axis=1)

LOCATING = "argmin argmax nanargmin nanargmax"
up_to(LOCATING, SCALAR // 2, lambda n: ids((n, 2), 3), axis=1)
beyond(LOCATING, SHORT - 1, lambda n: ids((SCALAR, n), 3), axis=1)
for t in map(np.dtype, ["u1", "i2", "f4", "f8"]):
    up_to(
        "argmax", rules._POSITION_LIMITS[t.itemsize] // 64, lambda n, t=t: plain((n, 64), t), axis=0
    )
around("argmin", rules._POSITION_LIMITS[8], plain)

up_to("sort argsort", SCALAR, lambda n: ids(n, dtype="M8[s]"))
up_to("sort", 2 * SCALAR // SHORT, lambda n: mixed((n, SHORT)))
beyond("sort", SHORT, lambda n: mixed((SCALAR, n)))
up_to("sort", rules._SHORT_SORT_LIMIT // LONG, lambda n: mixed((n, LONG)))
beyond("sort", LONG, lambda n: mixed((rules._SHORT_SORT_LIMIT // LONG + 1, n)))
beyond("sort", 4 * LONG, lambda n: plain((rules._SHORT_SORT_LIMIT // LONG, n), "i2"))
beyond("sort", rules._NEIGHBOURING_SLICE // 3, lambda n: mixed((n, 400)), axis=0)
for t in map(np.dtype, ["i2", "f4", "f8"]):
    up_to("sort", rules._SORT_LIMITS[t.itemsize], lambda n, t=t: mixed(n, t))
around("sort", rules._SORT_LIMITS[8] // 2, lambda n: mixed((2, n)))
up_to("argpartition", rules._PARTITION_LIMIT, lambda n: (mixed(n), 9))
up_to("partition argpartition", rules._PARTITION_LIMIT // 4, lambda n: (mixed(n), [9, 99]))
beyond("partition", LONG, lambda n: (mixed((rules._PARTITION_LIMIT // LONG + 1, n)), 9))
# Single bytes always repeat.
around("sort", rules._SORT_LIMITS[1], lambda n: plain(n, "u1"))
around("sort", rules._SORT_LIMITS[8], lambda n: mixed(n).round(1))
around("sort unique", algorithms.FEW_VALUES, lambda n: plain(n, "i2"))
around("sort", math.isqrt(2 * algorithms.FEW_VALUES**2), lambda n: mixed(n).round())

up_to("argsort", rules._ARGSORT_LIMIT, lambda n: mixed(n).round(1))
up_to("argsort", rules._RADIX_ARGSORT_LIMIT, lambda n: plain(n, "i2"))
beyond("argsort", LONG, lambda n: plain((LONG, n), "i2"))
beyond("argsort", SHORT, lambda n: np.sort(ids((rules._ARGSORT_LIMIT, n), 5)))
up_to("lexsort", rules._LEXSORT_LIMIT, lambda n: ((mixed(n).round(), ids(n)),))

for t in ["f8", "f4", "i8", "i2"]:
    up_to("median", MEDIAN, lambda n, t=t: plain(n, t))
    around("median", MEDIAN // 2, lambda n, t=t: plain(n, t))
around("median", MEDIAN // 2, mixed)
up_to("nanmedian", MEDIAN, mixed)
around("nanmedian", MEDIAN // 2, mixed)
up_to("median", 4 * MEDIAN, lambda n: np.sort(plain(n, "i2"), stable=True))
around("median", LONG, lambda n: plain(n, "i2"))
up_to("median", LONG, lambda n: plain((n, 8 * LONG)), axis=1)
up_to("median", 10, lambda n: plain((40, n)), axis=0)
up_to("nanmedian", 1, lambda n: mixed((n, 90)), axis=1)

up_to("unique", TEXT, lambda n: ids(n, dtype="U2"), return_index=True, return_inverse=True)
for t in map(np.dtype, ["u1", "i2", "f4", "f8"]):
    up_to(
        "unique", rules._UNIQUE_LIMITS[t.itemsize], lambda n, t=t: mixed(n, t), return_counts=True
    )
up_to("unique", rules._UNIQUE_LIMITS[8], lambda n: ids(n, 5000))

up_to("isin", TEXT - 9, lambda n: (ids(n, dtype="U2"), ids(9, dtype="U2")))
up_to("isin", 16 * TEXT, lambda n: (ids(n, dtype="U2"), ids(4, dtype="U2")))
up_to("isin", 4, lambda n: (ids(2 * TEXT, dtype="U2"), ids(n, dtype="U2")), invert=True)
up_to(
    "isin",
    algorithms.MAX_FLOAT_COMPARISONS,
    lambda n: (mixed(2 * IN_TABLE).round(2), mixed(n).round(2)),
)
up_to("isin", algorithms.MAX_COMPARISONS, lambda n: (ids(IN_TABLE // 2) << 40, ids(n) << 40))
up_to("isin", IN_TABLE - 3, lambda n: (ids(n), ids(3)), invert=True)
up_to("isin", IN_TABLE - 30, lambda n: (ids(n), ids(30)))
up_to(
    "isin",
    6 * (rules._ISIN_LIMIT + spanning(0).size),
    lambda n: (ids(rules._ISIN_LIMIT), spanning(n)),
)
up_to("isin", rules._ISIN_LIMIT - 90, lambda n: (mixed(n).round(2), mixed(90).round(2)))

up_to("searchsorted", SEARCH, lambda n: (edges(n).astype("f4"), mixed(90)))
up_to("searchsorted", SEARCH, lambda n: (edges(99).round(1), mixed(n).round(2)), side="right")
up_to("searchsorted", rules._SHORT_TABLE_SEARCH_LIMIT, lambda n: (edges(SHORT), mixed(n)))
up_to("searchsorted", SHORT, lambda n: (edges(n), mixed(2 * SEARCH)))
up_to("searchsorted", rules._SORTED_SEARCH_LIMIT, lambda n: (edges(99), edges(n)))
around("searchsorted", rules._SORTED_SEARCH_LIMIT, lambda n: (edges(99), edges(n).round()))
up_to("searchsorted", 4 * SEARCH, lambda n: (edges(99), mixed(n).round()))
up_to("digitize", SEARCH, lambda n: (mixed(90), edges(n)))
up_to("digitize", 2 * SEARCH, lambda n: (mixed(n).round(2), edges(99).round(1)), right=True)
up_to("digitize", 8 * SEARCH, lambda n: (mixed(n).round(), edges(99).round(1)[::-1]))

up_to("bincount", rules._BINCOUNT_LIMIT, ids, minlength=60)
up_to("histogram", rules._HISTOGRAM_LIMIT, plain, density=True)
up_to("histogram", rules._HISTOGRAM_LIMIT, lambda n: (mixed(n), edges(9)))
around("histogram", rules._HISTOGRAM_LIMIT, lambda n: (mixed(n).round(), edges(9).round(1)))
up_to("histogram", rules._HISTOGRAM_LIMIT // 2, plain, weights=lambda n: plain(n, seed=1))
up_to("histogram2d", rules._HISTOGRAM_LIMIT // 4, lambda n: (plain(n), plain(n, seed=1)))


@pytest.mark.parametrize(("name", "limit", "make", "sides", "options"), CASES)
def test_both_sides_of_a_limit(name, limit, make, sides, options, threads):
    threads(2)
    for size, is_routed in zip((limit, limit + 1), sides, strict=True):
        arguments = made if type(made := make(size)) is tuple else (made,)
        given = {key: x(size) if callable(x) else x for key, x in options.items()}
        assert check_route(name, arguments, given) == is_routed, f"at {size}"
        if not is_routed:
            # A route that declines must leave the kernel its arguments as they were.
            with rules.only(ROUTES):
                declined = outcome(name, arguments, given)
            assert declined == outcome(name, arguments, given)
            assert type(declined[0]) is not type, f"{declined[0]} at {size}"


@pytest.mark.parametrize(
    ("name", "size", "most_threads"),
    [
        ("argmax", rules._POSITION_LIMITS[8] + 1, rules._POSITION_BYTES_BY_THREADS // 8 - 1),
        ("sort", rules._SORT_LIMITS[8] + 1, 1),
    ],
)
def test_with_more_threads_the_kernel_takes_a_large_array(name, size, most_threads, threads):
    threads(most_threads)
    assert check_route(name, (plain(size),), {})
    threads(most_threads + 1)
    assert by_route(name, (plain(size),), {}) is None


def test_every_route_and_every_limit_is_tested_here():
    limited = {name for name, route in ROUTES.items() if route.rule is not rules._never}
    assert {case.values[0] for case in CASES} == limited
    used = set(re.findall(r"rules\.(\w+)", Path(__file__).read_text()))
    limits = {
        name
        for name, value in vars(rules).items()
        if type(value) is int or (type(value) is dict and {*map(type, value)} == {int})
    }
    assert limits <= used
