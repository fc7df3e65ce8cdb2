"""The window driver for windows with bounds of their own, such as those by time.

A slice is cut into leaves. A window is a suffix of its first leaf, a core of whole leaves from the
tree of states, and a prefix of its last leaf. Each of the three is kept for the next window, so a
result usually costs two steps and two merges. Its bits depend only on its bounds and its values.
"""

from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import layout, loops
from numbaops._core.fold import OUT_OF_RANGE, Fold, State, select
from numbaops._core.formulas import cast
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._core.window_bounds import Bounds, merge_leaves
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, WORD_BYTES, emit_prefetch
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import Rows, only_if, repeat, write
from numbaops._cpu.simd.steps import state_bytes
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.windows import runs

# A leaf has `2 ** _LEAF_BITS` values. Larger ones make the tree smaller, and short windows slower.
_LEAF_BITS = 5
_LEAF = 1 << _LEAF_BITS


def leaf_size() -> int:
    """How many values each leaf of the tree for `bounded` covers."""
    return _LEAF


def bounded(
    folds: tuple[Fold, Fold],
    inputs: Sequence[np.ndarray],
    tree: Sequence[np.ndarray],
    bounds: Bounds,
    outputs: Sequence[np.ndarray],
    *,
    pads: State,
    settings: tuple[float, ...],
    axis: int,
    length: int,
) -> int:
    """Write the result of each window. See `Windowing`."""
    arrays = bounds.starts, bounds.stops, *inputs, *tree, *outputs
    kinds = tuple([pad.dtype for pad in pads[: len(inputs)]])
    run = _plan(folds, tuple(map(layout.of, arrays)), kinds, len(settings), axis)
    return run([length, *np.array(settings, np.float64).view(np.int64).tolist()], *arrays)


@planner
def _plan(
    folds: tuple[Fold, Fold],
    arrays: tuple[Layout, ...],
    kinds: tuple[np.dtype, ...],
    settings: int,
    axis: int,
) -> Callable[..., int]:
    slices = runs.Slices.of(arrays, axis, shared=0)
    # A single slice fills two lanes, since x86 has cheap selections only for vectors.
    lanes = max(slices.lanes, 2)
    routine = emitted_loops.address(_windows, *folds, slices.accesses(), lanes, kinds, settings)
    scratch = (_LEAF + 1) * lanes * state_bytes(folds[0].identity())
    return slices.plan(routine, arrays[-1].shape[axis], scratch)


def _windows(
    fold: Fold,
    accurate: Fold,
    accesses: tuple[Access, ...],
    lanes: int,
    kinds: tuple[np.dtype, ...],
    setting_count: int,
    *arguments: Value,
) -> Value:
    addresses, words, first, count, memory = arguments
    (starts, stops, *arrays), numbers = runs.operands(accesses, lanes, addresses, words)
    one, emitter, fields = words.emitter, starts.emitter, len(fold.identity())
    starts, stops = (x._replace(emitter=one, stride=one.lift(WORD_BYTES)) for x in (starts, stops))
    inputs, tree, outputs = (
        arrays[: len(kinds)],
        arrays[len(kinds) :][:fields],
        arrays[len(kinds) + fields :],
    )
    length = next(numbers)
    settings = [emitter.spread_value(next(numbers).view(np.float64)) for _ in range(setting_count)]
    empty, identity = (tuple(map(emitter.lift, x)) for x in (fold.start(), fold.identity()))
    suffixes = []
    for field in identity:
        suffixes.append(Rows(memory, field.dtype, lanes))
        memory = memory + (_LEAF + 1) * lanes * field.dtype.itemsize

    def as_input(place: Value) -> list[Value]:
        return [emitter.spread_value(place.astype(np.float64))] * fold.indexed

    def absorb(block: State, place: Value) -> State:
        values = [cast(x.load(place), kind) for x, kind in zip(inputs, kinds, strict=True)]
        return fold.absorb(block, *values, *as_input(place))

    def scan_suffixes(leaf: Value) -> None:
        def step(k: Value, *block: Value) -> State:
            block = absorb(block, leaf * _LEAF + _LEAF - 1 - k)
            write(suffixes, _LEAF - 1 - k, fold.widen(block))
            return block

        repeat(one.lift(_LEAF), step, *empty)

    def node(number: Value) -> State:
        return tuple(field.load(number) for field in tree)

    def write_result(place: Value, stop: Value, state: State) -> Value:
        given = *settings, *as_input(stop - 1)
        for out, result in zip(outputs, fold.results(state, *given), strict=True):
            out.store(place, result)
        # Rows can be far apart, but the next group of lanes usually follows this one in memory.
        for array, row in [*[(x, stop) for x in inputs], *[(x, place) for x in outputs]]:
            if array.access.step:
                emit_prefetch(one.builder, one.builder.add(array.address(row), WORD(CACHE_LINE)), 2)
        return fold.out_of_range(state, *given)

    def same_leaves(place: Value, flags: Value, scanned: Value, *kept: Value) -> State:
        """Write the results from `place` on, for as long as their ends stay in the same leaves."""
        start, stop = starts.load(place), stops.load(place)
        head = start >> _LEAF_BITS
        tail = np.maximum((stop - 1) >> _LEAF_BITS, head)
        # A window within one leaf is only a prefix, which begins at the window's start.
        is_within, begin = tail == head, np.maximum(start, tail * _LEAF)
        with only_if(~is_within & (head != scanned)):
            scan_suffixes(head)
        core = merge_leaves(accurate, node, head + 1, tail, length >> _LEAF_BITS, identity)
        lowest, allowed = select(is_within, (start, 1), (head * _LEAF, _LEAF))
        first_row = np.where(is_within, _LEAF, 0)

        def stays(place: Value, start: Value, stop: Value, *_: Value) -> Value:
            has_head = (start - lowest).view(np.uint64) < allowed.view(np.uint64)
            return has_head & (stop <= (tail + 1) * _LEAF) & (place < end)

        def window(place: Value, start: Value, stop: Value, *held: Value) -> State:
            flags, reached, *block = held
            reached, *block = loops.repeat(lambda k, *_: k < stop, extend, reached, *block)
            suffix = tuple(rows[first_row + start - lowest] for rows in suffixes)
            state = fold.merge(fold.merge(core, suffix), fold.widen(tuple(block)))
            flags = flags | write_result(place, stop, state)
            following = np.minimum(place + 1, end - 1)
            return place + 1, starts.load(following), stops.load(following), flags, reached, *block

        # The prefix from the last leaves can go on, if it began at the same place.
        (begun, reached), block = kept[:2], kept[2:]
        block = select(emitter.spread_value(begin == begun), block, empty)
        state = place, start, stop, flags, np.where(begin == begun, reached, begin), *block
        place, _, _, flags, *prefix = loops.repeat(stays, window, *state)
        return place, flags, np.where(is_within, scanned, head), begin, *prefix

    def extend(place: Value, *block: Value) -> State:
        return place + 1, *absorb(block, place)

    write(suffixes, one.lift(_LEAF), identity)
    end, state = first + count, (first, emitter.lift(False), *[one.lift(-1)] * 3, *empty)
    flags = loops.repeat(lambda place, *_: place < end, same_leaves, *state)[1]
    return Traced(one, np.bool, emitter.any(flags)) * OUT_OF_RANGE
