"""Floyd and Rivest's selection: a sample brackets each rank, and one pass keeps the keys inside.

Repeating that on the kept keys leaves so few that one thread can finish in microseconds.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from numbaops._core import keys
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.reducers.extremes import Extreme
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import WORD_BYTES, atomic_add, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, fetch, on_stack, only_if
from numbaops._cpu.order import interpolate
from numbaops._cpu.order.interpolate import LocateRanks, Quantile, WriteQuantile
from numbaops._cpu.order.select import bracket_pass, quickselect
from numbaops._cpu.order.select.bracket_pass import (
    COUNTS,
    FILLED,
    MOST_BRACKETS,
    NANS,
    NUMBER,
    ROOM,
)
from numbaops._cpu.pointers.key_source import ARRAY, BLOCK, describe, index_block
from numbaops._cpu.pointers.launch import NO_KEYS, Kernel, Pointer, given, signed, split
from numbaops._cpu.sorting import sampling
from numbaops._cpu.threads import pool

# At most one key in this many is kept at a time, which bounds the memory. So many always may be.
COLLECTED_ONE_IN, _ALWAYS_COLLECTED = 16, 1 << 17

# More levels seldom fit in the brackets.
MOST_LEVELS = BLOCK // 2
# A bracket reaches 3.5 standard deviations each way, and misses once in 2,000 times.
_SQUARED_DEVIATIONS = 12
# A larger sample narrows the brackets. Against the time that saves, each of its keys has a cost to
# draw, which the threads share, and one to select from, during which they all wait.
_DRAWING_COST, _SELECTING_COST = 2.4, 0.2
# Keeping a value takes as long as comparing this many bytes with a bracket.
_BYTES_PER_HIT = 128
# A bracket gets room as if the sample had this many more keys in it, in case it has few.
_SLACK = 8
# Up to this many keys, quickselect on one thread takes less time than another pass.
_FEW = 1 << 14
# The size of a sample of the kept keys, and of the batches in which a thread keeps them.
_BATCH = 1024
# Narrowing a key takes as long as this many elements of a plain pass.
_KEY_WEIGHT = 2

# The words of a rule: the numbers of levels and of values; the bytes between two results; whether
# NaNs are skipped; the keys of the least and the greatest value, and the ceiling above which keys
# are NaNs; the reach of a bracket; the addresses of quickselect and of the quantile's steps; and
# the bytes of a value.
_LEVELS, _SIZE, _GAP, _SKIP_NAN, _LEAST, _GREATEST, _CEILING, _SPREAD = range(8)
_SELECTOR, _LOCATOR, _WRITER, _ITEMSIZE = range(8, 12)
# After the tallies of a pass come the number of keys that it reads, how many values aren't NaN, and
# the ranks among those keys.
_HELD, _PRESENT, _RANKS = range(COUNTS + 2 * MOST_BRACKETS, COUNTS + 2 * MOST_BRACKETS + 3)
# What `_follow` returns if it asks for no further pass.
_DONE, _MISSED = range(2)

# From a slice, `q` and the place of the results, to how many of its values aren't NaN. If the
# brackets would hold too much, or one misses its rank, it writes nothing and gives None.
Run = Callable[[np.ndarray, np.ndarray, np.ndarray], int | None]

_batch_block = on_stack(np.uint64, _BATCH + 1)


@planner
def plan(quantile: Quantile, array: Layout, levels: int, gap: int) -> Run:
    """The function for slices of one layout, and so many levels, with results `gap` bytes apart."""
    size, dtype = math.prod(array.shape), quantile.source
    extremes = [Extreme(dtype, dtype, largest=largest).worst() for largest in (True, False)]
    ends = *keys.encode(np.array(extremes).astype(dtype))[0].tolist(), keys.ceiling(dtype)
    steps = [interpolate.address(step, quantile) for step in (LocateRanks, WriteQuantile)]
    words = levels, size, gap, quantile.skip_nan, *ends, _SQUARED_DEVIATIONS, quickselect.address()
    rule, source = (
        np.array((*words, *steps, dtype.itemsize), np.uint64),
        describe(*array, array.dtype),
    )
    cost = _DRAWING_COST + _SELECTING_COST * pool.width()
    draw, drawn = sampling.plan(size, int((size * min(levels, MOST_BRACKETS) / cost) ** (2 / 3)), 1)
    most = 2 * max(size // COLLECTED_ONE_IN, _ALWAYS_COLLECTED)
    begin, first_pass = _begin.planned((0, 1), "u8 f8 u8 i8 u8"), bracket_pass.plan(array)
    # These bounds serve only to let go of the GIL if the slice is very long.
    follow = _follow.planned((0, size // _BATCH), "u8 f8 u8 i8 u8 u8 u1")
    narrowing = functools.cache(_narrowing)

    def run(values: np.ndarray, q: np.ndarray, out: np.ndarray) -> int | None:
        own = source.copy()
        own[ARRAY] = id(values)
        sample, pairs = draw(own), np.empty(2 * MOST_BRACKETS, np.uint64)
        tallies = np.empty(_RANKS + 2 * levels, np.int64)
        tallies[_HELD] = drawn
        if not 0 < (room := begin(rule, q, pairs, tallies, sample)) <= most:
            return None
        held, kept = NO_KEYS, np.empty(room, np.uint64)
        first_pass(values, pairs, tallies, kept)
        while (room := follow(rule, q, pairs, tallies, held, kept, out)) > _MISSED:
            held, kept = kept, np.empty(room, np.uint64)
            narrowing(tallies.item(_HELD).bit_length())(held, pairs, tallies, kept)
        return None if room == _MISSED else tallies.item(_PRESENT)

    return run


def _narrowing(bits: int) -> Callable[..., int]:
    """`_narrow`, for any number of keys that has so many bits."""
    chunks = len(split(1 << bits, weight=_KEY_WEIGHT)) - 1
    return _narrow.planned(range(chunks + 1), "u8 u8 i8 u8", chunks)


@Kernel
def _begin(
    chunk: int,
    start: int,
    stop: int,
    rule: Pointer,
    q: Pointer,
    pairs: Pointer,
    tallies: Pointer,
    sample: Pointer,
) -> int:
    """Choose the first brackets, and return the room that their pass needs, or 0."""
    size = signed(rule[_SIZE])
    _locate(rule, q, size, advance(tallies, _RANKS))
    return _choose(rule, sample, tallies[_HELD], size, pairs, tallies)


@Kernel
def _follow(
    chunk: int,
    start: int,
    stop: int,
    rule: Pointer,
    q: Pointer,
    pairs: Pointer,
    tallies: Pointer,
    held: Pointer,
    kept: Pointer,
    out: Pointer,
) -> int:
    """Follow a pass over the keys `held` or, if there are none, over the values.

    Return the room that another pass needs, or else write the results.
    """
    size, wanted, ranks = tallies[_HELD], 2 * signed(rule[_LEVELS]), advance(tallies, _RANKS)
    if not given(held):
        tallies[_PRESENT] = size - tallies[NANS]
        _locate(rule, q, tallies[_PRESENT], ranks)
    present, length, found = tallies[_PRESENT], signed(rule[_SIZE]), _batch_block()
    if present >= (1 if rule[_SKIP_NAN] else length):
        count = _place(ranks, wanted, pairs, tallies, kept)
        if count > _FEW:
            for i in range(_BATCH):
                found[i] = fetch(kept, i * (count // _BATCH))
            room = _choose(rule, found, _BATCH, count, pairs, tallies)
            if 0 < room < count:
                return room
        if not count:
            if not given(held):
                return _MISSED
            kept, count = held, size
        ascending = index_block()
        _sort_ranks(ranks, wanted, ascending)
        quickselect.select(rule[_SELECTOR], kept, count, only_if(False, kept), ascending, wanted)
        for j in range(wanted):
            found[j] = kept[ranks[j]]
    _locate(rule, q, present, ranks)
    for j in range(wanted // 2):
        # The writer takes a whole sorted slice, but reads it only at two adjacent ranks.
        line = address_of(advance(found, 2 * j)) - ranks[2 * j] * WORD_BYTES
        target = address_of(out) + j * signed(rule[_GAP])
        call_address(rule[_WRITER], present, address_of(advance(q, j)), line, length, target)
    return _DONE


@jit.helper
def _locate(rule: Pointer, q: Pointer, count: int, ranks: Pointer) -> None:
    for j in range(signed(rule[_LEVELS])):
        pair = address_of(advance(ranks, 2 * j))
        call_address(rule[_LOCATOR], count, address_of(advance(q, j)), pair, 0, 0)


@jit.helper
def _sort_ranks(ranks: Pointer, count: int, out: Pointer) -> None:
    for end in range(count):
        i, rank = end, ranks[end]
        while i and out[i - 1] > rank:
            out[i] = out[i - 1]
            i -= 1
        out[i] = rank


@jit.helper
def _surround(ranks: Pointer, wanted: int, size: int, count: int, spread: int, out: Pointer) -> int:
    """Write disjoint pairs of places in a sample of `count` keys, and return twice their number."""
    written = 0
    for k in range(wanted):
        level, reach = ranks[k] / size, 0
        while reach * reach < spread * count * level * (1 - level):
            reach += 1
        first, last = int(level * count) - reach - 3, int(level * count) + reach + 4
        if written and first <= out[written - 1]:
            out[written - 1] = max(out[written - 1], last)
        elif written == 2 * MOST_BRACKETS:
            return 0
        else:
            out[written], out[written + 1], written = first, last, written + 2
    return written


@jit.helper
def _choose(
    rule: Pointer, sample: Pointer, drawn: int, size: int, pairs: Pointer, tallies: Pointer
) -> int:
    """Bracket the ranks among `size` keys, and reset the tallies. Return their room, or 0."""
    inside, places, count, ceiling = index_block(), index_block(), 0, rule[_CEILING]
    wanted = 2 * signed(rule[_LEVELS])
    for i in range(drawn):
        count += sample[i] <= ceiling
    _sort_ranks(advance(tallies, _RANKS), wanted, inside)
    ends = _surround(inside, wanted, size, count, signed(rule[_SPREAD]), places)
    for k in range(ends):
        inside[k] = min(max(places[k], 0), drawn - 1)
    quickselect.select(rule[_SELECTOR], sample, drawn, only_if(False, sample), inside, ends)
    written = 0
    for k in range(0, ends, 2):
        low = sample[places[k]] if places[k] >= 0 else rule[_LEAST]
        high = sample[places[k + 1]] if places[k + 1] < count else rule[_GREATEST]
        if written and low <= pairs[written - 1]:
            pairs[written - 1] = high
        else:
            pairs[written], pairs[written + 1], written = low, high, written + 2
    expected, wide = 0, written
    for k in range(0, wide, 2):
        low, span, hits = pairs[k], pairs[k + 1] - pairs[k], 0
        for i in range(drawn if span else 0):
            hits += sample[i] - low <= span
        more = signed(min(span, np.uint64(MOST_BRACKETS)))
        cost = drawn * more * signed(rule[_ITEMSIZE])
        if written + 2 * more > 2 * MOST_BRACKETS or hits * _BYTES_PER_HIT < cost:
            expected += hits + _SLACK
            continue
        # A bracket with equal ends only counts, so each of a few frequent values gets one.
        pairs[k + 1] = low
        for step in range(1, more + 1):
            pairs[written] = pairs[written + 1] = low + np.uint64(step)
            written += 2
    for k in range(COUNTS + written):
        tallies[k] = 0
    tallies[NUMBER], tallies[ROOM] = written // 2, 2 * expected * (size // drawn + 1) + written
    tallies[_HELD] = size
    return tallies[ROOM]


@Kernel
def _narrow(
    chunk: int,
    start: int,
    stop: int,
    held: Pointer,
    pairs: Pointer,
    tallies: Pointer,
    kept: Pointer,
    chunks: int,
) -> int:
    """The pass of `bracket_pass`, for keys of which many lie inside."""
    batch, room = _batch_block(), tallies[ROOM]
    start, stop = tallies[_HELD] * start // chunks, tallies[_HELD] * stop // chunks
    for k in range(0, 2 * tallies[NUMBER], 2):
        low, span, below, within = pairs[k], pairs[k + 1] - pairs[k], 0, 0
        for at in range(start, stop, _BATCH):
            own, count, found = advance(held, at), min(_BATCH, stop - at), 0
            for i in range(count):
                below += own[i] < low
            for i in range(count):
                batch[found] = key = own[i]
                found += key - low <= span
            within += found
            if span and found:
                place = atomic_add(address_of(advance(tallies, FILLED)), found)
                for i in range(min(found, room - place)):
                    kept[place + i] = batch[i]
        atomic_add(address_of(advance(tallies, COUNTS + k)), below)
        atomic_add(address_of(advance(tallies, COUNTS + k + 1)), within)
    return 0


@jit.helper
def _place(ranks: Pointer, wanted: int, pairs: Pointer, tallies: Pointer, kept: Pointer) -> int:
    """Make the ranks refer to the kept keys, and return how many of those there are.

    If they overflowed, or a rank is outside the brackets, leave the ranks and return 0.
    """
    places, filled, placed = index_block(), tallies[FILLED], 0
    if filled + tallies[NUMBER] > tallies[ROOM]:
        return 0
    for k in range(0, 2 * tallies[NUMBER], 2):
        below, within, before = tallies[COUNTS + k], tallies[COUNTS + k + 1], 0
        for other in range(0, 2 * tallies[NUMBER], 2):
            if pairs[other] < pairs[k]:
                before += tallies[COUNTS + other + 1] if pairs[other] < pairs[other + 1] else 1
        # One key stands for all those of a bracket with equal ends.
        is_wide = pairs[k] < pairs[k + 1]
        if not is_wide:
            kept[filled], filled = pairs[k], filled + 1
        for j in range(wanted):
            place = ranks[j] - below
            if 0 <= place < within:
                places[j], placed = before + place * is_wide, placed + 1
    if placed != wanted:
        return 0
    for j in range(wanted):
        ranks[j] = places[j]
    return filled
