"""The accelerator's way in: a result, or a refusal that has changed nothing."""

import operator

import numpy as np
import pytest

import numbaops as nbo
from numbaops._fusion import expression
from numbaops._fusion.statement import Statement
from tests.fusion.comparison import described

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]

QUOTIENT = (operator.truediv, 0, 1)


def test_scalars_are_computed_and_converted_at_each_call():
    statement, x = Statement((operator.mul, QUOTIENT, 2)), np.arange(9, dtype=np.float32)
    for a, b in [(1, 3), (0.1, 7), (np.float64(2), 3)]:
        assert described(statement.evaluate(a, b, x)) == described(a / b * x)
    for a, b in [(1, 0), (1e300, 1), (np.float64(1), 0), ("a", 1), (np.ma.ones(9), 1)]:
        assert statement.evaluate(a, b, x) is None


def test_the_exponent_chooses_the_ufunc():
    statement, x = Statement((operator.pow, 0, 1)), np.array([-0.0, 0.3, 7.0])
    for exponent in (2, 0.5, 3, 2.0):
        assert described(statement.evaluate(x, exponent)) == described(x**exponent)


@pytest.mark.parametrize("mode", ["warn", "ignore"])
def test_a_target_may_overlap_the_operands(mode, monkeypatch):
    monkeypatch.setattr(expression, "_PARALLEL_COPY_BYTES", 0)
    x, expected = np.arange(1.0, 300), np.arange(1.0, 300)
    with np.errstate(all=mode, under="ignore"):
        assert Statement(QUOTIENT).assign(x[1:], x[:-1], 2)
        assert Statement((operator.iadd, 0, (operator.truediv, 1, 2))).update(x, x[::-1], 2)
    expected[1:] = expected[:-1] / 2
    expected += expected[::-1] / 2
    assert np.array_equal(x, expected)


def test_a_target_may_have_another_dtype_or_a_larger_shape():
    target = np.zeros((2, 5), np.int16)
    assert Statement(QUOTIENT).assign(target, np.arange(5.0), 2)
    assert target.tolist() == [[0, 0, 1, 1, 2]] * 2
    assert not Statement(QUOTIENT).assign(target, np.arange(4.0), 2)
    assert not Statement((operator.iadd, 0, 1)).update(target, 0.5)


def test_a_refusal_leaves_what_the_statement_reads():
    x = np.arange(9.0)
    assert not Statement((operator.itruediv, 0, 1)).update(x, x)
    assert Statement(QUOTIENT).reduce(np.sum, (), {}, x, x) is None
    with np.errstate(all="raise", under="ignore"):
        assert not Statement(QUOTIENT).assign(x, 1, np.arange(9.0))
    assert np.array_equal(x, np.arange(9.0))
    with np.errstate(all="ignore"):
        assert Statement(QUOTIENT).evaluate(1, x)[0] == np.inf


def test_a_reduction_has_our_plain_bits():
    x = np.random.default_rng(0).random((40, 50))
    for view, axis in [(x, 0), (x[1:, 1:], None)]:
        found = Statement(QUOTIENT).reduce(np.sum, (axis,), {"keepdims": True}, view, 3)
        assert described(found) == described(nbo.sum(view / 3, axis, keepdims=True))
