"""Operations whose fusion depends on more than their operands' layouts and dtypes."""

import itertools

import numpy as np
import pytest

import numbaops as nbo
from numbaops._fusion.statement import Statement
from tests.fusion.comparison import assert_unchanged_by_fuse, kernels

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]

WITH_SHORTCUTS = [
    lambda x, p: x**p,
    lambda x, p: np.power(x + 0.0, p, out=np.empty(x.shape)),
    lambda x, p: np.clip(x, p, 9),
    lambda x, p: np.clip(x, 0, p),
]


@pytest.mark.parametrize("function", WITH_SHORTCUTS)
@pytest.mark.parametrize(("shape", "order"), [((3, 9000), "C"), ((9000, 3), "F"), ((50, 7), "C")])
def test_a_broadcast_exponent_or_bound_gives_numpys_bits(function, shape, order):
    rng = np.random.default_rng(0)
    x = np.asarray(rng.choice([-0.0, -np.inf, 1.1, -2.3], shape), order=order)
    for axis, values in itertools.product((0, 1), ([0.0, 0.5, 2], [1.5, 3, np.nan])):
        assert_unchanged_by_fuse(
            function, x, np.expand_dims(np.resize(values, shape[axis]), 1 - axis)
        )


def test_only_the_special_values_are_left_to_numpy():
    x, column = np.ones((3, 4)), np.arange(3)[:, None]
    assert kernels(lambda x, p: x**p, x, np.arange(4))
    assert kernels(lambda x, p: x**p, x, column + 3)
    assert kernels(lambda x, p: np.clip(x, 1, p), x, column + 3)
    assert "special case" in nbo.fuse(lambda x, p: x**p).explain(x, column)
    assert Statement((np.power, 0, 1)).evaluate(x, column + 3) is None


def test_an_integer_power_is_fused_unless_it_raises():
    x = np.arange(6)
    assert kernels(lambda x, p: x**p, x, x)
    for exponents in (x, x - 1):
        assert_unchanged_by_fuse(lambda x, p: (x**p, 2 ** (p * 2)), x, exponents)


@pytest.mark.parametrize("codes", ["ll", "ql", "lq", "qq"])
def test_longlong_is_fused_and_keeps_its_type(codes):
    def function(a, b):
        return [x.dtype.char for x in (a * b + 1, (a + b)[1:], (a * 2).astype(b.dtype))]

    arrays = [np.arange(6, dtype=code) for code in codes]
    assert_unchanged_by_fuse(function, *arrays)
    assert kernels(lambda a, b: a * b + 1, *arrays)


def test_nan_to_num_of_complex_numbers_and_of_a_memory_map(tmp_path):
    def function(x):
        return np.nan_to_num(x), np.nan_to_num(x) * 2, np.int8(x), np.require(x)

    z = np.resize([np.nan, np.inf, -np.inf, 1, 2], (3, 8)).view(complex).T
    assert_unchanged_by_fuse(lambda z: np.nan_to_num(z, nan=3), z)
    assert kernels(lambda z: np.nan_to_num(z), z)
    mapped = np.memmap(tmp_path / "zeros", float, "w+", shape=6)
    assert [*map(type, nbo.fuse(function)(mapped))] == [*map(type, function(mapped))]
    assert len(kernels(lambda x: np.nan_to_num(x).sum(), mapped)) == 1
