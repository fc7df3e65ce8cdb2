"""The median and quantiles of many slices, each by quickselect on one thread."""

import numpy as np

from numbaops._core import keys
from numbaops._core.fold import EMPTY
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import call_address
from numbaops._cpu.compile.pointer_intrinsics import (
    address_of,
    advance,
    on_stack,
    only_if,
    pointer_to,
)
from numbaops._cpu.order import interpolate, slice_buffers
from numbaops._cpu.order.interpolate import LocateRanks, Quantile, WriteQuantile
from numbaops._cpu.order.select import quickselect
from numbaops._cpu.order.slice_buffers import LENGTH, SliceJob
from numbaops._cpu.pointers.launch import Kernel, Pointer, signed, split
from numbaops._cpu.sorting import radix

# The words of a job's rule.
_LEVELS, _ITEMSIZE, _ROW_BYTES, _CEILING, _SKIP_NAN, _SELECTOR, _LOCATE, _FINISH = range(8)
# An empty slice reads this key, and the result is then replaced by NaN.
_placeholder_key = on_stack(np.uint64, 1)
_as_ranks = pointer_to(np.int64)


def of_slices(
    quantile: Quantile, array: np.ndarray, depth: int, q: np.ndarray, table: np.ndarray
) -> int:
    """Fill a row of `table` for each `q`, from the slices over the last `depth` axes."""
    job = SliceJob(array, depth, 2 * q.size)
    return _select_in_slices(job.bounds, *job.arrays, *_operands(quantile, q, table))


def of_segments(
    quantile: Quantile, held: np.ndarray, edges: np.ndarray, q: np.ndarray, table: np.ndarray
) -> int:
    """As `of_slices`, for the segments of `held` between `edges`. This rearranges `held`."""
    # Each segment costs one more than its length, so that empty ones are shared out too.
    costs = edges + np.arange(edges.size)
    tasks = radix.share_out(costs, split(int(costs[-1])))
    # The padding keeps threads out of each other's cache lines.
    ranks = np.empty((len(tasks), 2 * q.size + 16), np.int64)
    operands = *_operands(quantile, q, table), ranks.shape[1]
    return _select_in_segments(tasks, held, edges, ranks, *operands)


def _operands(quantile: Quantile, q: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    sizes = q.size, table.itemsize, table[0].nbytes, keys.ceiling(quantile.source)
    code = [interpolate.address(steps, quantile) for steps in (LocateRanks, WriteQuantile)]
    rule = np.array([*sizes, quantile.skip_nan, quickselect.address(), *code], np.uint64)
    return rule, np.concatenate([q, np.sort(q)]), table.view(np.uint8)


@jit.helper
def _write_quantiles(
    rule: Pointer, q: Pointer, line: Pointer, length: int, ranks: Pointer, located: int, out: int
) -> int:
    """Write a slice's quantiles, and return how many of its values aren't NaN.

    `ranks` are reused if that count equals `located`. `q` is followed by a sorted copy of itself.
    """
    levels, count = signed(rule[_LEVELS]), 0
    for i in range(length):
        count += line[i] <= rule[_CEILING]
    if count != located:
        for j in range(levels):
            level, pair = advance(q, levels + j), advance(ranks, 2 * j)
            call_address(rule[_LOCATE], count, address_of(level), address_of(pair), 0, 0)
        # Ranks must ascend. One that is below its predecessor already occurs in an earlier pair.
        for j in range(1, 2 * levels):
            ranks[j] = max(ranks[j], ranks[j - 1])
    if count and (count == length or rule[_SKIP_NAN]):
        quickselect.select(rule[_SELECTOR], line, length, only_if(False, line), ranks, 2 * levels)
    partitioned = address_of(line if length else _placeholder_key())
    for j in range(levels):
        target = out + j * signed(rule[_ROW_BYTES])
        call_address(rule[_FINISH], count, address_of(advance(q, j)), partitioned, length, target)
    return count


@Kernel
def _select_in_slices(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    rule: Pointer,
    q: Pointer,
    out: Pointer,
) -> int:
    own, group = slice_buffers.chunk_scratch(shape, scratch, chunk)
    length, flags, count = shape[LENGTH], 0, -1
    for at in range(start, stop, slice_buffers.group_elements(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            target = address_of(out) + (first + k) * signed(rule[_ITEMSIZE])
            count = _write_quantiles(
                rule, q, advance(group, k * length), length, _as_ranks(own), count, target
            )
            flags |= EMPTY if rule[_SKIP_NAN] and not count else 0
    return flags


@Kernel
def _select_in_segments(
    task: int,
    start: int,
    stop: int,
    held: Pointer,
    edges: Pointer,
    ranks: Pointer,
    rule: Pointer,
    q: Pointer,
    out: Pointer,
    share: int,
) -> int:
    own, flags, count = advance(ranks, task * share), 0, -1
    for k in range(start, stop):
        length, target = edges[k + 1] - edges[k], address_of(out) + k * signed(rule[_ITEMSIZE])
        count = _write_quantiles(rule, q, advance(held, edges[k]), length, own, count, target)
        flags |= EMPTY if (rule[_SKIP_NAN] or not length) and not count else 0
    return flags
