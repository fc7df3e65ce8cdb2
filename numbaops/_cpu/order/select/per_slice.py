"""Quantiles of lines of keys, each selected by one thread."""

from typing import Any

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
from numbaops._cpu.order.interpolate import Finishing, Locating, Quantile
from numbaops._cpu.order.select import quickselect
from numbaops._cpu.order.slice_buffers import LENGTH, Lines
from numbaops._cpu.pointers.launch import Kernel, Pointer, signed, split
from numbaops._cpu.sorting import radix

# The words of a job's rule.
_LEVELS, _ITEMSIZE, _ROW_BYTES, _CEILING, _SKIP_NAN, _SELECTOR, _LOCATE, _FINISH = range(8)
# An empty line's quantile is read here, and then put aside.
_spare_key = on_stack(np.uint64, 1)
_as_ranks = pointer_to(np.int64)


def of_lines(
    quantile: Quantile, array: np.ndarray, depth: int, q: np.ndarray, table: np.ndarray
) -> int:
    """Fill a row of `table` for each `q`, from the slices over the last `depth` axes."""
    job = Lines(array, depth, 2 * q.size)
    return _select_lines(job.bounds, *job.arrays, *_operands(quantile, q, table))


def of_stretches(
    quantile: Quantile, held: np.ndarray, edges: np.ndarray, q: np.ndarray, table: np.ndarray
) -> int:
    """As `of_lines`, from the stretches of `held` between `edges`, which this rearranges."""
    # Each stretch counts for one more, so that the empty ones are shared out too.
    costs = edges + np.arange(edges.size)
    tasks = radix.share_out(costs, split(int(costs[-1])))
    # The padding keeps threads out of each other's cache lines.
    ranks = np.empty((len(tasks), 2 * q.size + 16), np.int64)
    operands = *_operands(quantile, q, table), ranks.shape[1]
    return _select_stretches(tasks, held, edges, ranks, *operands)


def _operands(quantile: Quantile, q: np.ndarray, table: np.ndarray) -> tuple[Any, ...]:
    sizes = q.size, table.itemsize, table[0].nbytes, keys.ceiling(quantile.source)
    code = [interpolate.address(steps, quantile) for steps in (Locating, Finishing)]
    rule = np.array([*sizes, quantile.skip_nan, quickselect.address(), *code], np.uint64)
    return rule, np.concatenate([q, np.sort(q)]), table.view(np.uint8)


@jit.helper
def _conclude(
    rule: Pointer, q: Pointer, line: Pointer, length: int, ranks: Pointer, located: int, out: int
) -> int:
    """Write a line's quantiles, and return its count. `ranks` are those of a count of `located`.

    `q` is followed by the same in ascending order.
    """
    levels, count = signed(rule[_LEVELS]), 0
    for i in range(length):
        count += line[i] <= rule[_CEILING]
    if count != located:
        for j in range(levels):
            level, pair = advance(q, levels + j), advance(ranks, 2 * j)
            call_address(rule[_LOCATE], count, address_of(level), address_of(pair), 0, 0)
        # A rank that falls back is one that an earlier pair has.
        for j in range(1, 2 * levels):
            ranks[j] = max(ranks[j], ranks[j - 1])
    if count and (count == length or rule[_SKIP_NAN]):
        quickselect.select(rule[_SELECTOR], line, length, only_if(False, line), ranks, 2 * levels)
    settled = address_of(line if length else _spare_key())
    for j in range(levels):
        target = out + j * signed(rule[_ROW_BYTES])
        call_address(rule[_FINISH], count, address_of(advance(q, j)), settled, length, target)
    return count


@Kernel
def _select_lines(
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
    own, length, flags, count = slice_buffers.own(shape, scratch, chunk), shape[LENGTH], 0, -1
    group = advance(own, 2 * signed(rule[_LEVELS]))
    for at in range(start, stop, slice_buffers.pace(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            target = address_of(out) + (first + k) * signed(rule[_ITEMSIZE])
            count = _conclude(
                rule, q, advance(group, k * length), length, _as_ranks(own), count, target
            )
            flags |= EMPTY if rule[_SKIP_NAN] and not count else 0
    return flags


@Kernel
def _select_stretches(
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
        count = _conclude(rule, q, advance(held, edges[k]), length, own, count, target)
        flags |= EMPTY if (rule[_SKIP_NAN] or not length) and not count else 0
    return flags
