"""Seeded properties over arbitrary shapes, views and axes."""

import math

import numpy as np
import pytest

import numbaops as nbo
from numbaops._core import formulas
from numbaops._cpu.elementwise.evaluate import evaluate
from tests.support.op_table import BF16, TABLE
from tests.support.strategies import given, hnp, st


@st.composite
def views(draw, row):
    """A sliced, transposed and perhaps broadcast float32 array."""
    shape = draw(hnp.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=23))
    x = row.sample(shape, "f4", seed=draw(st.integers(0, 99)))
    steps = st.sampled_from([1, 1, 1, -1, 2, 7])
    x = x[tuple(slice(draw(st.sampled_from([None, 0, -1])), None, draw(steps)) for _ in shape)]
    if draw(st.booleans()):
        x = np.broadcast_to(x, (3, *x.shape))
    return x.transpose(draw(st.permutations(range(x.ndim))))


@given(st.data())
def test_nansum_of_any_view_over_any_axes(data):
    row = TABLE["nansum"]
    x = data.draw(views(row))
    kwargs = {"axis": data.draw(hnp.valid_tuple_axes(x.ndim)), "keepdims": data.draw(st.booleans())}
    row.check(nbo.nansum(x, **kwargs), x, **kwargs)


@pytest.mark.parametrize("name", ["argmax", "cumsum"])
@given(data=st.data())
def test_order_follows_the_axes_and_not_the_memory(name, data):
    row = TABLE[name]
    x = data.draw(views(row))
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    row.check(row.function(x, axis), x, axis=axis)


@given(views(TABLE["signbit"]))
def test_signbit_of_any_view(x):
    TABLE["signbit"].check(nbo.signbit(x), x)


@given(hnp.arrays("f8", st.integers(0, 127), elements=st.floats(-1e300, 1e300)))
def test_float64_sum_is_close_to_the_exact_one(x):
    assert abs(nbo.sum(x) - math.fsum(x)) <= 4 * np.finfo("f8").eps * math.fsum(abs(x))


@given(
    hnp.arrays("f8", st.integers(1, 60), elements=st.sampled_from([np.nan, np.inf, -np.inf, 0, 1]))
)
def test_extremes_of_special_values(x):
    for name in ("min", "max", "argmin", "argmax"):
        np.testing.assert_array_equal(getattr(nbo, name)(x), getattr(np, name)(x))
    present = np.flatnonzero(~np.isnan(x))
    assert nbo.nanargmax(x, default=-1) == (present[x[present].argmax()] if present.size else -1)


@pytest.mark.parametrize("half", [np.dtype("f2"), BF16], ids=str)
def test_every_half_float_widens_exactly_and_every_tie_narrows_to_even(half):
    def converted(x, dtype):
        return evaluate(formulas.Formula(formulas.same, np.dtype(dtype)), x)

    every = np.arange(1 << 16, dtype="u2").view(half)
    with np.errstate(all="ignore"):
        exact = every.astype("f4").astype("f8")
    np.testing.assert_array_equal(converted(every, "f8"), exact)
    np.testing.assert_array_equal(converted(converted(exact, half), "f8"), exact)

    bits = np.flatnonzero(np.isfinite(exact[: 1 << 15]))[:-1]
    ties = (exact[bits] + exact[bits + 1]) / 2
    for values, want in [
        (np.nextafter(ties, 0), bits),
        (ties, bits + bits % 2),
        (np.nextafter(ties, np.inf), bits + 1),
    ]:
        np.testing.assert_array_equal(converted(values, half).view("u2"), want)
        np.testing.assert_array_equal(converted(-values, half).view("u2"), want + (1 << 15))
    np.testing.assert_array_equal(
        converted(converted(np.array([1e300, -1e39]), half), "f8"), [np.inf, -np.inf]
    )
