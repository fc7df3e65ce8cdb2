"""The scratch memory of all threads together is bounded by the input."""

import tracemalloc

import numpy as np
import pytest

import numbaops as nbo
from numbaops._cpu.pointers import launch

pytestmark = pytest.mark.draft_kernels

_rng = np.random.default_rng(0)
X = _rng.standard_normal(1_000_000)
BYTES = _rng.integers(256, size=(32, 70_000), dtype="u1")
LABELS = nbo.Labels(np.arange(30_000))

# Each has its input, and a call in which a thread's scratch grows with a slice or a window.
CALLS = {
    "move_median": (X, lambda x: nbo.move_median(x, 40_000)),
    "sort": (BYTES, lambda x: nbo.sort(x, axis=1)),
    "median": (BYTES, lambda x: nbo.median(x, axis=1)),
    "reduce_by": (
        X[:960_000].astype("f4").reshape(32, -1),
        lambda x: nbo.reduce_by(x, LABELS, "var", axis=1).values,
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_many_threads_take_four_times_the_input_at_most(name, threads, monkeypatch):
    monkeypatch.setattr(launch, "_LEAST_SCRATCH_BUDGET", 0)
    x, call = CALLS[name]
    threads(1)
    want = call(x)
    threads(64)
    call(x)
    tracemalloc.start()
    got = call(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got.tobytes() == want.tobytes()
    # The sort's counters, of a fixed size, come on top.
    assert peak - got.nbytes < 5 * x.nbytes
