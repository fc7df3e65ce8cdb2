"""Each window, of whatever shape, equals our plain reduction of its values."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import inf, nan

import numbaops as nbo
from numbaops._core.windows import MODES
from tests.support.window_table import windows_of

pytestmark = [
    pytest.mark.draft_kernels,
    pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty|Degrees of freedom|invalid)"),
]

PLAIN = {
    **{
        x: getattr(nbo, f"nan{x}")
        for x in ("sum", "mean", "var", "std", "min", "max", "median", "count")
    },
    "skew": functools.partial(nbo.nanskew, bias=False),
    "kurt": functools.partial(nbo.nankurtosis, bias=False),
}
NAMES = st.sampled_from(list(PLAIN))
VALUES = st.lists(
    st.sampled_from([nan, inf, -inf, 1e36, -1e17, 0.1, 0.0]) | st.floats(-1e3, 1e3), min_size=1
)


def check(name, values, window, **options):
    seen = windows_of(values, window, **options).copy()
    got = getattr(nbo, f"move_{name}")(values, window, min_count=1, **options)
    has_enough = nbo.nancount(seen, axis=-1) >= {"skew": 3, "kurt": 4}.get(name, 1)
    want = np.where(has_enough, PLAIN[name](seen, axis=-1), nan)
    sizes = np.where(np.isfinite(seen), abs(seen), 0)
    cancelling = getattr(np, name)(sizes, axis=-1) if name in ("sum", "mean") else 0
    allowed = 1e-13 * (abs(want) + cancelling) + 1e-320
    if name in ("skew", "kurt"):
        allowed = 1e-11 * (1 + abs(want))
    assert ((got == want) | np.isnan(got) & np.isnan(want) | (abs(got - want) <= allowed)).all()


@settings(max_examples=150)
@given(
    NAMES,
    VALUES,
    st.integers(1, 300),
    st.integers(1, 150),
    st.booleans(),
    st.sampled_from([None, *MODES]),
)
def test_along_one_axis(name, values, length, window, center, mode):
    check(name, np.resize(values, length), window, center=center, mode=mode)


@settings(max_examples=150)
@given(
    NAMES,
    VALUES,
    st.lists(st.sampled_from([0, 0, 1, 3, 40]), min_size=1),
    st.integers(1, 300),
    st.integers(1, 400),
    st.booleans(),
)
def test_by_time(name, values, steps, length, window, center):
    x = np.cumsum(np.resize(steps, length))
    check(name, np.resize(values, length), window, center=center, x=x)


@settings(max_examples=150)
@given(
    NAMES,
    VALUES,
    *[st.tuples(st.integers(1, 14), st.integers(1, 14))] * 2,
    st.booleans(),
    st.sampled_from([None, *MODES]),
)
def test_over_two_axes(name, values, shape, window, center, mode):
    check(name, np.resize(values, shape), window, axis=(0, 1), center=center, mode=mode)
