"""Runs of equal neighbours. In sorted input they are the groups."""

from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, fetch
from numbaops._cpu.factorize.groups import Groups, new_codes
from numbaops._cpu.pointers import gather
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    LARGEST_KEY,
    Source,
    index_block,
    key_block,
    modified,
    read,
)
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Bounds,
    Kernel,
    Key,
    Pointer,
    given,
    indices,
    running_total,
    split,
)


class Rule(NamedTuple):
    """Which keys start a run."""

    # A key that differs from the one before it in any of these bits.
    bits: int = LARGEST_KEY
    # Also, every key above this.
    ceiling: int = LARGEST_KEY


CHANGES = Rule()
# Each key other than zero starts a run.
MARKS = Rule(bits=0, ceiling=0)


def find(source: Source, wanted: Wanted, rule: Rule = CHANGES) -> Groups:
    """The runs of `source`."""
    offsets, _ = count_starts(source, bounds := split(source.size), rule)
    return _collect(source, bounds, offsets, wanted, rule)


def group_if_sorted(source: Source, wanted: Wanted) -> Groups | None:
    """The groups of `source`, or None if one pass shows that it isn't sorted."""
    offsets, descends = count_starts(source, bounds := split(source.size))
    return None if descends else _collect(source, bounds, offsets, wanted)


def _collect(
    source: Source, bounds: Bounds, offsets: np.ndarray, wanted: Wanted, rule: Rule = CHANGES
) -> Groups:
    """The runs of `source`, given how many start before each of `bounds`.

    If `rule` ignores the keys' bits, the keys are left out.
    """
    total = int(offsets[-1])
    keys = np.empty(total, np.uint64) if rule.bits else NO_KEYS
    first, counts = indices(total, wanted.first or wanted.counts), indices(total, wanted.counts)
    codes = new_codes(wanted, source.size)
    if _write_runs(bounds, source.words, offsets, keys, first, codes, *rule):
        raise modified()
    if counts.size:
        gather.differences(np.subtract, first, counts[:-1])
        counts[-1] = source.size - first[-1]
    return Groups(keys, first if wanted.first else NO_INDICES, codes, counts)


def count_starts(source: Source, bounds: Bounds, rule: Rule = CHANGES) -> tuple[np.ndarray, bool]:
    """How many runs start before each of `bounds`, and whether the keys ever descend."""
    totals = np.empty(len(bounds) - 1, np.int64)
    descends = _count_runs(bounds, source.words, totals, *rule)
    return running_total(totals), bool(descends)


@jit.helper
def _read_with_previous(source: Pointer, at: int, count: int, block: Pointer) -> None:
    if at:
        read(source, at - 1, count + 1, block)
    else:
        read(source, 0, count, advance(block, 1))
        block[0] = ~block[1]


@jit.helper
def _starts_run(block: Pointer, i: int, bits: Key, ceiling: Key) -> bool:
    return ((block[i] ^ block[i + 1]) & bits != np.uint64(0)) | (block[i + 1] > ceiling)


@Kernel
def _count_runs(
    chunk: int, start: int, stop: int, source: Pointer, totals: Pointer, bits: Key, ceiling: Key
) -> int:
    block, total, descents = key_block(), 0, 0
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        _read_with_previous(source, at, count, block)
        descents -= (at == 0) & (block[0] > block[1])
        for i in range(count):
            total += _starts_run(block, i, bits, ceiling)
            descents += block[i] > block[i + 1]
    totals[chunk] = total
    return int(descents > 0)


@Kernel
def _write_runs(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    offsets: Pointer,
    keys: Pointer,
    first: Pointer,
    codes: Pointer,
    bits: Key,
    ceiling: Key,
) -> int:
    """Return whether the chunk has more or fewer runs than were counted."""
    block, starts, numbers = key_block(), index_block(), index_block()
    total = offsets[chunk]
    for at in range(start, stop, BLOCK):
        count, found = min(BLOCK, stop - at), 0
        _read_with_previous(source, at, count, block)
        for i in range(count):
            numbers[i] = _starts_run(block, i, bits, ceiling)
            found += numbers[i]
        # Blocks inside one run, or without any repeat, are common, and take only vector loops.
        if found == count:
            for i in range(count):
                starts[i], numbers[i] = i, i + 1
        elif found:
            found = 0
            for i in range(count):
                starts[found] = i
                found += numbers[i]
                numbers[i] = found
        if total + found > offsets[chunk + 1]:
            return 1
        if given(keys):
            for run in range(found):
                keys[total + run] = fetch(block, starts[run] + 1)
        if given(first):
            for run in range(found):
                first[total + run] = at + starts[run]
        if given(codes):
            for i in range(count):
                codes[at + i] = total + numbers[i] - 1
        total += found
    return int(total < offsets[chunk + 1])
