"""Our functions as steps of torch's own graph."""

import gc
import re
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops._core.dispatch import apply
from numbaops._core.op import Op
from numbaops.autograd import Tensor
from tests.reductions.test_gradients import DIFFERENTIABLE, data

pytestmark = pytest.mark.draft_kernels

torch = pytest.importorskip("torch")

LABELS = np.arange(16) % 3
CALLS = {
    **{row.name: lambda x, row=row: row.function(x, axis=1) for row in DIFFERENTIABLE[1::4]},
    "nanmedian": lambda x: nbo.nanmedian(x, axis=1),
    "unique": lambda x: nbo.unique_counts(x).values,
    "reduce_by": lambda x: nbo.reduce_by(x, LABELS, "sum", axis=1).values,
    "sigma_clipped_stats": lambda x: sum(nbo.sigma_clipped_stats(x, 1)[1:]),
    "weights": lambda x: nbo.nanmean(data("nan"), axis=1, weights=x[0] ** 2),
    "twice": lambda x: nbo.nanmean(x * x, axis=1, weights=x * x),
    "bincount": lambda x: nbo.bincount(LABELS, x[0]),
}


def leaf(values=(1.0, nan, 2, 6), **options):
    return torch.tensor(values, **{"dtype": torch.float64} | options, requires_grad=True)


@pytest.mark.parametrize("name", CALLS)
def test_gradients_are_those_of_our_tensors(name):
    ours, theirs = Tensor(data(name), requires_grad=True), leaf(data(name))
    want, got = CALLS[name](ours), CALLS[name](theirs)
    upstream = np.random.default_rng(0).random(want.shape)
    want.backward(upstream)
    got.backward(torch.from_numpy(upstream))
    assert_array_equal(got.detach(), want.data)
    assert ours.grad.any()
    assert_allclose(theirs.grad, ours.grad, rtol=1e-14)


def test_torchs_own_check_and_types():
    assert torch.autograd.gradcheck(lambda x: nbo.nanstd(x.exp()) * 2, leaf([1.0, 2, 4]))
    x = leaf(dtype=torch.bfloat16)
    nbo.nansum(x).backward()
    assert (x.grad.dtype, x.grad.tolist()) == (torch.bfloat16, [1, 0, 1, 1])


def test_a_new_op_needs_only_its_rules():
    def powers(a):
        return a**2, a**3, a**4

    def rule(step):
        return step.upstream * (step.number + 2) * step.result / step.arrays[0]

    x = leaf([2.0])
    square, cube, constant = apply(Op("powers", None, powers, None, (rule,), 2), (x,), {})
    (square + cube).backward()
    assert (x.grad.item(), constant.requires_grad) == (16, False)


def test_what_has_no_gradient_is_constant():
    x = leaf()
    results = [nbo.nanargmax(x), nbo.zeros_like(x), nbo.nanrankdata(x), nbo.unique_counts(x).counts]
    with torch.no_grad():
        results.append(nbo.nanmean(x))
        assert nbo.nancumsum(x, out=(out := leaf())) is out
    assert not any(result.requires_grad for result in results)
    assert out.tolist() == [1, 1, 3, 9]


def test_a_result_can_be_changed_in_place_but_not_an_input():
    x = leaf()
    loss = nbo.nanmad(x)
    loss += nan
    for _ in range(2):
        loss.backward(retain_graph=True)
    assert x.grad.tolist() == [-2, 0, 2, 0]
    with torch.no_grad():
        x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_backward_frees_the_arrays_without_the_collector():
    gc.disable()
    try:
        middle = nbo.nancumsum(leaf())
        memory, loss = weakref.ref(middle.untyped_storage()), nbo.nansum(middle)
        del middle
        assert memory() is not None
        loss.backward()
        assert memory() is None
    finally:
        gc.enable()


def test_what_cannot_be_differentiated_raises():
    x = leaf()
    with pytest.raises(NotImplementedError, match="gradients of gradients"):
        torch.autograd.grad(nbo.nanvar(x), x, create_graph=True)
    with pytest.raises(TypeError, match="through a complex sum"):
        nbo.sum(x * 1j)
    with pytest.raises(RuntimeError, match="out= beside a tensor that requires grad"):
        nbo.cumsum(x, out=torch.empty(4))
    with nbo.strict(False), pytest.raises(TypeError, match="NumPy would cut off"):
        nbo.std(x, dtype=int)


def test_the_manuals_recipe_for_a_target_with_gaps():
    page = (Path(__file__).parents[2] / "docs/guide/autograd.md").read_text("utf-8")
    names = {"nbo": nbo}
    exec(re.search(r"```python\n(import torch\n.*?)```", page, re.DOTALL)[1], names)
    w, y = names["w"], names["y"]
    assert w.grad.item() == -4
    w.grad = None
    nbo.nanmean((2 * w - y) ** 2).backward()
    assert w.grad.isnan()
