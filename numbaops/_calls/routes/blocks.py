"""NumPy's own routine on blocks of whole slices, which the pool's threads share out."""

import contextvars
import functools
import itertools
from collections.abc import Callable

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._core.dispatch import setting

Block = tuple[slice, ...]

# A block should stay in the cache between being copied and being sorted, yet hold the GIL for only
# a small part of its time.
BLOCK_ELEMENTS = 1 << 16


def suits(a: np.ndarray, axis: int | None) -> bool:
    """Whether the slices along `axis` fill two blocks."""
    return axis is not None and a.size > a.shape[axis] and a.size >= 2 * BLOCK_ELEMENTS


def mapped(
    function: Callable[[np.ndarray], np.ndarray], a: np.ndarray, axis: int, result: np.ndarray
) -> np.ndarray:
    """Fill `result` with `function` of each block of `a`, under the caller's `np.errstate`."""

    def work(block: Block) -> None:
        result[block] = function(a[block])

    tasks: list[Callable[[], None]] = [
        functools.partial(contextvars.copy_context().run, work, block)
        for block in _blocks(a, axis, a.size // BLOCK_ELEMENTS)
    ]
    try:
        with setting(cpu.has_alternative, True):
            cpu.run_tasks(tasks)
    except cpu.NotCompiled:
        _request_kernels()
        for task in tasks:
            task()
    return result


@functools.cache
def _request_kernels() -> None:
    """Ask for the pool's kernels too, since a miss names only the first."""
    cpu.suggest(cpu.run_tasks, [int])


def _blocks(a: np.ndarray, axis: int, wanted: int) -> list[Block]:
    """About `wanted` blocks of whole slices, cut first along the axes with the largest strides."""
    cuts = [[slice(None)] for _ in a.shape]
    for k in sorted(set(range(a.ndim)) - {axis}, key=lambda k: -abs(a.strides[k])):
        count = min(wanted, a.shape[k])
        bounds = [a.shape[k] * i // count for i in range(count + 1)]
        cuts[k] = list(itertools.starmap(slice, itertools.pairwise(bounds)))
        wanted = -(-wanted // count)
    return list(itertools.product(*cuts))
