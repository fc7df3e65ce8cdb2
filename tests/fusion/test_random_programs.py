"""Random programs of views, aliases and updates. NumPy stands in for the kernels, for speed."""

import os
import random

import numpy as np
import pytest

import numbaops as nbo
from numbaops._cpu.compile import jit
from numbaops._fusion import expression, running
from tests.fusion.comparison import described, outcome

COUNT = int(os.environ.get("NUMBAOPS_TEST_TREES", "60")) * 5
NAMES = "x", "y", "z", "w", "held", "box[0]"
VIEWS = "{}.T", "{}[::-1]", "{}[:, ::-1]", "{}[...]", "np.asarray({})", "np.require({})", "{}.real"
UNARY = (
    "np.exp({})",
    "np.sqrt({})",
    "(-{})",
    "np.roll({}, 1)",
    "({} * 1j).imag",
    "({} * np.ones((4, 4)))",
)


def value(rng, depth):
    choice = rng.random()
    if not depth or choice < 0.2:
        return rng.choice(NAMES)
    if choice < 0.6:
        return rng.choice(VIEWS if choice < 0.45 else UNARY).format(value(rng, depth - 1))
    return f"({value(rng, depth - 1)} {rng.choice('+-*/')} {value(rng, depth - 1)})"


def statement(rng, may_write):
    forms = ["{0} = {1}", "{0} = {1}", "results.append({1})", "{1}"]
    writes = ["{0} += {1}", "{0}[...] = {1}", "{0}[1:] *= {1}[:-1]", "np.add({1}, 1, {0})"]
    target = rng.choice(NAMES[:4] if not may_write else NAMES)
    return rng.choice(forms + writes * may_write).format(target, value(rng, 3))


def effects(source, decorate):
    """All that the program returns, reports and changes."""
    arrays = np.arange(64.0).reshape(4, 4, 4) % 7 - 2
    x, y, held, boxed = (array.copy() for array in arrays)
    exec(source, names := {"np": np, "captured": held})
    arguments = x, x.T if len(source) % 4 == 0 else held if len(source) % 4 == 1 else y, [boxed]
    return outcome(decorate(names["f"]), *arguments), described([x, y, held, arguments[2]])


@pytest.mark.parametrize("may_write", [False, True])
def test_a_random_program_keeps_its_meaning(may_write, monkeypatch):
    def not_yet(plan, output):
        raise jit.NotCompiled

    monkeypatch.setattr(expression, "kernel_if_compiled", not_yet)
    monkeypatch.setattr(running, "_BYTES_PER_THREAD", 24)
    for seed in range(COUNT):
        rng = random.Random(seed)
        lines = ["results, held, z, w = [], captured, x * 2, np.eye(4)"]
        lines += [statement(rng, may_write) for _ in range(rng.randint(1, 6))]
        lines += [f"return results, {rng.choice(NAMES)}, {rng.choice(NAMES)}"]
        source = "\n    ".join(["def f(x, y, box):", *lines])
        assert effects(source, nbo.fuse) == effects(source, lambda f: f), source
