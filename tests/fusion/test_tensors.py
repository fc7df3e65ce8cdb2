"""A tensor's arithmetic is fused outside `grad` too, and means what it would op by op."""

import copy
import pickle
import warnings
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops._core.dispatch import setting
from numbaops._fusion import scopes
from numbaops.autograd import Tensor, grad, no_grad

pytestmark = pytest.mark.draft_kernels

A, B = np.random.default_rng(0).random((2, 12, 20), np.float32)
HUGE = np.float32(1e19)


def leaf(values=A):
    return Tensor(values.copy(), requires_grad=True)


@pytest.fixture
def kernels():
    """The explanation of each kernel that runs."""
    with setting(scopes.log, log := []):
        yield log


def test_a_chain_is_one_kernel_on_the_values_as_of_the_call(kernels):
    w, x = leaf(), B.copy()
    x[0, 0] = np.nan
    expected = (A * x + 1) ** 2
    result = (w * x + 1) ** 2
    w.data[...] = x[...] = 0
    assert not kernels
    assert_array_equal(result.data, expected, strict=True)
    assert not result.data.flags.writeable
    assert len(kernels) == 1


def test_a_fused_function_explains_the_kernels_of_its_tensors():
    text = nbo.fuse(lambda w, x: np.sum((w - x) ** 2)).explain(leaf(), B)
    assert text.startswith("kernel: sum of square(subtract(a0, a1))")


def test_what_reads_an_array_that_was_not_copied_is_computed_at_once(monkeypatch):
    monkeypatch.setattr("numbaops._core.saved_for_backward._SMALL_BYTES", 0)
    x = B.copy()
    with no_grad():
        product = leaf() * x
    negated = -Tensor(x)
    x.flags.writeable = False
    total = leaf() + x
    x.flags.writeable = True
    x[...] = 0
    assert_array_equal([product.data, negated.data, total.data], [A * B, -B, A + B])


@pytest.mark.parametrize(
    ("safe", "unsafe", "message"),
    [
        (lambda w: w * HUGE, lambda x: x * (4 * HUGE), "overflow encountered in multiply"),
        (lambda w: -w * 2 * HUGE, np.square, "overflow encountered in square"),
        (lambda w: w * 1.6e38, lambda x: x + x + x, "overflow encountered in add"),
        (lambda w: w + np.inf, lambda x: x * 0, "invalid value encountered in multiply"),
        (lambda w: np.maximum(w, B * np.inf), lambda x: x - x, "invalid value .* in subtract"),
        (np.errstate(over="ignore")(lambda w: w * HUGE * 1e30), lambda x: x * 0, "invalid value"),
        (lambda w: w * (B > 0.5), lambda x: 1 / x, "divide by zero"),
    ],
)
def test_an_op_warns_or_raises_when_it_is_called(safe, unsafe, message):
    with pytest.warns(RuntimeWarning, match=message):
        unsafe(safe(leaf()))
    operand = safe(leaf())
    with np.errstate(all="raise"), pytest.raises(FloatingPointError, match=message):
        unsafe(operand)
    operand = safe(leaf())
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match=message):
        unsafe(operand)


def test_new_data_gets_a_new_bound_and_leaves_the_record_alone():
    w = leaf()
    middle = w + 1
    total = (middle * middle).sum()
    middle.data = np.full_like(A, 3e38)
    with pytest.warns(RuntimeWarning, match="overflow"):
        middle + middle
    total.backward()
    assert_array_equal(w.grad, 2 * (A + 1))


def test_a_result_outlives_its_backward_pass_and_frees_the_record():
    w = leaf()
    middle = np.exp(w)
    stored, result = weakref.ref(middle.data), middle * B
    del middle
    result.sum().backward()
    assert stored() is None
    for tensor in (result, copy.copy(result), pickle.loads(pickle.dumps(result))):
        assert_array_equal(tensor.data, np.exp(A) * B)


@pytest.mark.usefixtures("default_filters")
def test_a_result_that_escapes_from_grad_has_the_values_of_its_argument(monkeypatch):
    monkeypatch.setattr("numbaops.autograd._functions._SURVEYED_BYTES", 0)
    x, kept = A.copy(), []
    grad(lambda w: kept.append(w * 2) or kept[0].sum())(x)
    x[...] = 0
    assert_array_equal(kept[0].data, A * 2)


@pytest.mark.usefixtures("default_filters")
@pytest.mark.parametrize("way", ["tensors", "grad", "graph"])
def test_a_broadcast_parameters_gradient_is_summed_as_it_is_computed(way, kernels, monkeypatch):
    def loss(row, x):
        return ((x * row + 1) ** 2).sum()

    def gradient():
        if way == "grad":
            return grad(loss)(A[0], B)
        if way == "tensors":
            loss(row := leaf(A[0]), B).backward()
            return row.grad
        row, x = graph.placeholder("row", [20], "f4"), graph.placeholder("x", [None, 20], "f4")
        return graph.run(graph.gradients(loss(row, x), row), {row: A[0], x: B})

    found = gradient()
    # The sum's gradient doesn't need the squares.
    assert [text.startswith("kernel: sum of") for text in kernels if "square" in text] == [True]
    assert kernels[-1].startswith("kernel: sum of")
    assert_allclose(found, (2 * (B * A[0] + 1) * B).sum(0), 1e-6, strict=True)
    monkeypatch.setattr(scopes, "smallest_size", 1000)
    assert_array_equal(gradient(), found)


def test_no_op_waits_on_a_view_of_an_array_that_was_not_copied():
    values = np.ones((100, 8))
    values.flags.writeable = False
    doubled = Tensor(values, True)[1:].T * 2
    values.flags.writeable = True
    values[...] = 0
    assert (doubled.data == 2).all()


def test_the_data_of_an_argument_of_grad_cannot_be_replaced():
    def function(x):
        doubled = x * 2
        x.data = B
        return doubled.sum()

    with pytest.raises(RuntimeError, match="can't be replaced"):
        grad(function)(A)
