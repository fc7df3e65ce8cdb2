"""Tensors, the record that they keep, and the functions over plain arrays."""

import math
import operator
import pickle
import runpy
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from examples import regression_with_gaps
from numbaops.autograd import Tensor, exp, grad, gradcheck, log, no_grad, value_and_grad

pytestmark = pytest.mark.draft_kernels


def leaf(values=(1.0, 2.0, 3.0)):
    return Tensor(np.array(values), requires_grad=True)


def test_shared_subexpressions_accumulate(place):
    x = Tensor(place(np.array([1.0, 2, 3])), requires_grad=True)
    square = x * x
    nbo.sum(square + square * x).backward()
    assert type(x.grad) is type(x.data)
    assert_array_equal(nbo.to_host(x.grad), [5, 16, 33])
    nbo.sum(x).backward()
    assert_array_equal(nbo.to_host(x.grad), [6, 17, 34])
    x.grad = None
    nbo.sum(x).backward()
    assert_array_equal(nbo.to_host(x.grad), [1, 1, 1])


def test_each_step_is_visited_once():
    x = y = leaf(1.0)
    for _ in range(200):
        y = y + y
    y.backward()
    assert x.grad == 2.0**200


def test_long_chain_needs_no_recursion():
    x = y = leaf(1.0)
    for _ in range(100_000):
        y = -y
    y.backward(retain_graph=True)
    assert x.grad == 1
    first = weakref.ref(x)
    del x, y
    assert first() is None


def test_backward_frees_the_record():
    x = leaf()
    middle = x * 2
    data, loss = weakref.ref(middle.data), nbo.sum(middle * middle)
    del middle
    loss.backward(retain_graph=True)
    assert data() is not None
    loss.backward()
    assert data() is None
    assert_array_equal(x.grad, [16, 32, 48])
    for spent in (loss, loss + nbo.sum(x)):
        with pytest.raises(RuntimeError, match="retain_graph"):
            spent.backward()
    assert_array_equal(x.grad, [16, 32, 48])


def test_gradients_share_no_memory():
    x, y, upstream = leaf(), leaf(), np.ones(3)
    (x + y.reshape(3)).backward(upstream)
    x.grad *= 2
    assert_array_equal([x.grad, y.grad, upstream], [[2] * 3, [1] * 3, [1] * 3])
    assert not np.shares_memory(*grad(lambda x, y: nbo.sum(x + y), (0, 1))(upstream, upstream))


def test_data_is_shared_and_never_written():
    data = np.array([1.0, 2, 3])
    data.flags.writeable = False
    x = Tensor(data, requires_grad=True)
    y = x.reshape(3)
    y += 1
    nbo.sum(y).backward()
    assert x.numpy() is x.detach().data is data
    assert x.grad.tolist() == [1, 1, 1]


def test_parameter_is_updated_through_its_data():
    w = leaf()
    for _ in range(2):
        nbo.sum(w * w).backward()
        w.data -= w.grad / 4
        w.grad = None
    assert (w.data.tolist(), w.size, w.requires_grad) == ([0.25, 0.5, 0.75], 3, True)


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow"])
def test_parameter_is_updated_in_place_within_no_grad(name, place):
    update, start, step = getattr(operator, name), np.float32([1, 2, 4]), np.float64([2, 2, 2])
    w = Tensor(place(start), requires_grad=True)
    before, pending = w.detach(), nbo.sum(w * w)
    with no_grad():
        assert update(w, place(step)) is w
        assert update(before, 2) is not before
        assert update(pending, 2) is not pending
    assert w.requires_grad
    assert_array_equal(w.numpy(), update(start.copy(), step), strict=True)
    pending.backward()
    assert nbo.to_host(w.grad).tolist() == [2, 4, 8]


@pytest.mark.parametrize("function", [lambda x: x + 1, lambda x: x.reshape(1, 1).T.reshape(())])
def test_upstream_number_goes_where_the_tensor_lives(function, place):
    x = Tensor(place(np.array(3.0)), requires_grad=True)
    function(x).backward(2)
    assert type(x.grad) is type(x.data)
    assert nbo.to_host(x.grad) == 2


def test_detach_and_no_grad_make_constants():
    x = leaf()
    with no_grad():
        constant = x * 10
    assert not no_grad()(lambda: x * 2)().requires_grad
    nbo.sum(x * x.detach() + constant).backward()
    assert_array_equal(x.grad, [1, 2, 3])
    with no_grad():
        assert grad(lambda x: x * 3)(1.0) == 3


def test_threads_share_no_recording_state():
    x, seen = leaf(), []
    with no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
    assert seen == [True]


def test_threads_lose_no_share_of_a_gradient():
    x = leaf(np.ones(20_000))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: (x * k).backward(np.ones(x.shape)), range(200)))
    assert_array_equal(x.grad, sum(range(200)))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: (leaf() * 2).backward(), ValueError, r"scalar output, not one of shape \(3,\)"),
        (lambda: leaf().backward([1.0]), ValueError, r"gradient has shape \(1,\)"),
        (lambda: leaf(1.0).backward(1j), TypeError, "real numbers, not complex128"),
        (lambda: no_grad()(leaf().__isub__)(np.eye(3)), ValueError, r"result has shape \(3, 3\)"),
        (lambda: range(leaf(1.0)), TypeError, "one integer, not float64"),
        (lambda: nbo.sum(leaf(), initial=leaf(1.0)), TypeError, "cut off the gradient"),
        (lambda: nbo.var(Tensor([1]), dtype=int), TypeError, "no kernel for int64 .* on tensors"),
        (lambda: Tensor(1.0).backward(), RuntimeError, "none that requires a gradient"),
        (lambda: Tensor([1], requires_grad=True), TypeError, "real floats.*not int64"),
        (lambda: Tensor([1j], requires_grad=True), TypeError, "real floats"),
        (lambda: nbo.argmax(leaf()).backward(), TypeError, "real floats.*not int64"),
        (lambda: abs(leaf(1.0) * 1j).backward(), TypeError, "through a complex multiply"),
        (lambda: Tensor(["a"]), TypeError, "dtype <U1"),
        (lambda: leaf() + np.ma.ones(3), TypeError, "MaskedArray"),
        (lambda: np.ma.ones(3) + leaf(), TypeError, "cut off the gradient"),
        (lambda: grad(exp)(1), TypeError, "argument 0 must hold real floats"),
        (lambda: grad(exp)(np.ones(2)), ValueError, "scalar output"),
        (lambda: grad(exp, 1)(1.0), TypeError, "argnums is 1, but 1 arguments"),
        (lambda: grad(lambda x: x > 0)(1.0), TypeError, "result must hold real floats"),
        (lambda: grad(lambda x: (x, x))(1.0), TypeError, "return one array, not tuple"),
        (lambda: setattr(leaf(), "data", [1.0]), ValueError, r"new data is float64 of shape \(1,"),
        (lambda: pickle.dumps(-leaf()), TypeError, "negative can't be pickled"),
        (lambda: grad(grad(exp))(1.0), NotImplementedError, "gradients of gradients"),
        (lambda: grad(lambda x: grad(x.__mul__)(1.0))(1.0), NotImplementedError, "of gradients"),
    ],
)
def test_errors_name_their_cause(action, error, message):
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize(
    "cut",
    [
        np.asarray,
        Tensor,
        np.sin,
        np.ptp,
        lambda x: np.hstack([x, x]),
        lambda x: nbo.sum([x, x]),
        lambda x: x * [x[0], x[1], x[2]],
        lambda x: math.exp(x[0]),
        lambda x: nbo.sum(x, out=np.empty(())),
        lambda x: nbo.sum(np.ones((2, 3)), 0, out=x),
        lambda x: nbo.sum(np.ones(3), initial=x[0]),
        lambda x: nbo.var(np.ones(3), ddof=x[0]),
        lambda x: np.ones(3).__iadd__(x),
        lambda x: np.ones(3).__setitem__(0, x[0]),
        lambda x: np.ones(3).__setitem__(slice(None), x),
    ],
)
def test_gradient_is_never_cut_silently(cut):
    with nbo.strict(False), pytest.raises((TypeError, ValueError)) as caught:
        cut(leaf())
    assert any(x in str(caught.value.__cause__ or caught.value) for x in ("cut", "out="))


def test_conversions_that_lose_nothing():
    loss = nbo.sum(leaf())
    assert (loss.item(), f"{loss:.1f}", int(loss), bool(loss > 5)) == (6, "6.0", 6, True)
    assert repr(loss) == "Tensor(array(6.), requires_grad=True)"
    assert np.asarray(loss.detach()) == 6
    loss.backward()
    assert float(loss) == 6
    assert loss not in (None, "six")
    assert leaf()[: nbo.argmax(leaf())].shape == (2,)


def test_numpy_takes_constant_tensors_and_writes_to_none():
    x, total = leaf().detach(), np.ones(3)
    total += x
    assert (np.ptp(x), np.average(x), total.tolist()) == (2, 2, [2, 3, 4])
    assert_array_equal(np.sin(x), np.sin(x.data), strict=True)
    for write in (lambda: np.sin(total, out=x), lambda: np.add.at(x, 0, 1)):
        with pytest.raises(TypeError, match="never modified"):
            write()


def test_leaf_pickles():
    x = leaf()
    nbo.sum(x).backward()
    twin = pickle.loads(pickle.dumps(x))
    nbo.sum(twin * twin).backward()
    assert_array_equal(twin.grad, [3, 5, 7])


def test_functions_take_and_give_plain_arrays():
    def f(x, n, y, *, scale):
        return nbo.sum(x * y) * n * scale

    x, y = np.array([1.0, 2]), np.array([3.0, 4])
    value, (of_y, of_x) = value_and_grad(f, (-1, 0))(x, 2, y, scale=5)
    assert (type(value), type(of_x)) == (np.float64, np.ndarray)
    assert_array_equal([of_x, of_y, grad(f, 2)(x, 2, y, scale=5)], [10 * y, 10 * x, 10 * x])
    assert value == 110


def test_ignored_argument_gets_zeros_and_other_tensors_nothing():
    other = leaf(2.0)
    assert grad(lambda x: 1.0)(5.0) == 0
    assert grad(lambda x, y: x * other, np.arange(2))(5.0, 1.0) == (2, 0)
    assert other.grad is None


def test_gradcheck_finds_a_wrong_gradient():
    with pytest.raises(AssertionError, match=r"argument 1 at \(1,\) is 2.*give 4"):
        gradcheck(lambda k, x: nbo.sum(k * x * x.detach()), 1, np.array([0.0, 2]))
    with pytest.raises(TypeError, match="holds floats"):
        gradcheck(exp, 1)
    with pytest.raises(ValueError, match="no finite value"):
        gradcheck(nbo.sum, np.array([1, np.nan]))
    # The shortest steps are lost in rounding, and would give this gradient of zero.
    with pytest.raises(AssertionError):
        gradcheck(lambda x: x.detach() + 1e8, 1.0)


@pytest.mark.parametrize(
    ("function", "x"), [(log, [1e-5, 1e-7, 2.0]), (nbo.std, [1e6 + 1, 1e6 + 2, 1e6 + 4])]
)
def test_gradcheck_accepts_a_function_that_bends_within_a_step(function, x):
    assert gradcheck(function, x)


def test_gradcheck_runs_where_the_arguments_live(place):
    x, other = place(np.float32([1, 2])), place(np.array([3.0, 4]))
    assert gradcheck(lambda x, mask: x * x * other * mask, x, place(np.array([True, False])))
    with pytest.raises(AssertionError):
        gradcheck(lambda x: x * x.detach() * other, x)


def test_torch_tensors_stay_tensors():
    torch = pytest.importorskip("torch")
    X = torch.tensor([[1.0, 2], [np.nan, 0], [3, 4]], dtype=torch.float64)
    gradient = grad(lambda w: nbo.nansum((X @ w[::-1]) ** 2))(torch.ones(2, dtype=torch.float64))
    assert isinstance(gradient, torch.Tensor)
    assert gradient.tolist() == [68, 48]


def test_example_recovers_the_weights(capsys):
    runpy.run_path(regression_with_gaps.__file__, run_name="__main__")
    assert capsys.readouterr().out.count("[ 2.  -1.   0.5  3. ]") == 2
    X, y = regression_with_gaps.observations()
    assert np.isnan(X).any()
    assert np.isnan(y).any()
    assert_allclose(regression_with_gaps.fit(X, y), regression_with_gaps.TRUE_WEIGHTS, atol=0.01)
