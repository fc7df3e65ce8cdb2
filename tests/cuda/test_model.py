"""The model of a GPU's work counts what kernels do, and the methods keep to their traffic."""

import re

STEPS = """
import numpy as np
from tests.cuda.plugins.lockstep import memory
import numbaops as nbo
from numbaops._core.dispatch import apply
from numbaops._core.op import Op
from numbaops._cuda import dense

def once(at, x, out): out.put(at, x.get(at))
def twice(at, x, out): out.put(at, x.get(at) + x.get(4095 - at))
def half(at, x, out): out.put(at, x.get(at * 0), guard=at < 2048)
def reads_others(at, x, out): out.put(at, out.get(4095 - at))
def overwrites(at, x, out): out.put(at & 1023, at)

def run(x, out, step):
    memory.counts.clear()
    dense.for_each(step, x.size, x, out)
    return out

x, out = (nbo.to_device(np.arange(4096, dtype="i4")) for _ in range(2))
for step in once, twice, half, reads_others, overwrites:
    try:
        found = apply(Op("step", None, None, run), (x, out), {"step": step})
        print(memory.counts["bytes"] / (4 * 4096), nbo.to_host(found)[5])
    except AssertionError as error:
        print(error)
"""


def test_each_access_counts_and_a_race_between_blocks_shows(python):
    counted = ["2.0 5", "3.0 4095", f"{1 / 2 + 1 / 32} 0"]
    assert python("-c", STEPS).splitlines() == counted + ["the blocks of each race"] * 2


def test_the_methods_keep_to_their_traffic(python):
    # The most launches, waits and traffic.
    limits = {
        "reduce_by, sums by 1,000 labels": (6, 1, 4),
        "move_median, by 7 down 365 rows": (1, 0, 3),
        "median, whole": (11, 0, 5),
        "histogram, 256 bins in a range": (4, 0, 1.2),
    }
    table = python("-m", "benchmarks.gpu_model", *limits, NUMBAOPS_BENCH_SHRINK="16")
    rows = re.findall(r"^\| (.+) \| (\d+) \| (\d+) \| (.+) \|$", table, re.MULTILINE)
    assert [name for name, *_ in rows] == list(limits)
    for name, *found in rows:
        assert all(float(x) <= most for x, most in zip(found, limits[name], strict=True)), table
