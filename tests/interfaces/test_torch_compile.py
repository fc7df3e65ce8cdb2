"""`torch.compile` breaks its graph at our calls, and traces none of our code."""

import pytest

from tests.support.processes import PRELUDE, run

pytest.importorskip("torch")

PROGRAM = """
from numbaops import nanmedian
import torch
nbo._cpu.compile.jit.drafting = True
traced = []

def backend(graph, inputs):
    traced.extend(node.target for node in graph.graph.nodes if node.op.startswith("call"))
    return graph

def step(t):
    labels = nbo.Labels(np.array([0, 0, 1, 1]))
    sums = nbo.reduce_by(t, labels, "nansum").values
    loss = nanmedian(t.exp()).log() + labels.expand(sums)[labels.codes[0]]
    loss.backward()
    return loss

leaves = [torch.tensor([1, np.nan, 2, 6], dtype=torch.float64, requires_grad=True) for _ in "ab"]
got, want = torch.compile(step, backend=backend)(leaves[0]), step(leaves[1])
assert got == want and torch.allclose(leaves[0].grad, leaves[1].grad, equal_nan=True)
names = {getattr(target, "__name__", target) for target in traced}
assert {"exp", "log"} <= names <= {"exp", "log", "add", "getitem", "wrapped_array"}, names
"""


@pytest.mark.parametrize("first", ["", "import torch._dynamo"], ids=["before", "after"])
def test_whether_we_are_imported_before_torch_or_after(first, monkeypatch):
    monkeypatch.setattr("tests.support.processes.PRELUDE", first + PRELUDE)
    run(PROGRAM)
