"""The window driver for windows with bounds of their own, such as those by time.

A slice is cut into leaves. A window is a suffix of its first leaf, a core of whole leaves from the
tree of states, and a prefix of its last leaf. Each of the three is kept for the next window, so a
result usually costs two steps and two merges. Its bits depend only on its bounds and its values.
"""

from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import OUT_OF_RANGE, Fold, State, select
from numbaops._core.formulas import cast
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._core.window_bounds import Bounds, merge_leaves
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, emit_prefetch
from numbaops._cpu.simd.steps import state_bytes
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.windows import emitted_loops, runs
from numbaops._cpu.windows.emitted_loops import Rows, only_if, repeat, write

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
    routine = emitted_loops.address(
        _windows, *folds, slices.accesses(), slices.lanes, kinds, settings
    )
    scratch = (_LEAF + 1) * slices.lanes * state_bytes(folds[0].identity())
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
    starts, stops = starts._replace(emitter=one), stops._replace(emitter=one)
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
        size = np.minimum(length - leaf * _LEAF, _LEAF)

        def step(k: Value, *block: Value) -> State:
            block = absorb(block, leaf * _LEAF + size - 1 - k)
            write(suffixes, size - 1 - k, fold.widen(block))
            return block

        repeat(size, step, *empty)

    def node(number: Value) -> State:
        return tuple(field.load(number) for field in tree)

    def window(k: Value, flags: Value, *kept: Value) -> State:
        # The block holds the values from `begun` up to `reached`.
        (old_head, old_tail, begun, reached), core, block = (
            kept[:4],
            kept[4:][:fields],
            kept[4 + fields :],
        )
        place = first + k
        start, stop = starts.load(place), stops.load(place)
        head = start >> _LEAF_BITS
        tail = np.maximum((stop - 1) >> _LEAF_BITS, head)
        begin = np.maximum(start, tail * _LEAF)

        def move_on(_: Value, *state: Value) -> State:
            with only_if(head != old_head):
                scan_suffixes(head)
            merged = merge_leaves(accurate, node, head + 1, tail, length >> _LEAF_BITS, identity)
            restarts = begin != begun
            emptied = select(emitter.spread_value(restarts), empty, block)
            return np.where(restarts, begin, reached), *merged, *emptied

        moves = (head != old_head) | (tail != old_tail) | (begin != begun)
        known, *held = repeat(moves.astype(np.int64), move_on, reached, *core, *block)
        core, block = tuple(held[:fields]), tuple(held[fields:])
        block = repeat(stop - known, lambda j, *block: absorb(block, known + j), *block)
        row = np.where(tail == head, _LEAF, start & _LEAF - 1)
        state = fold.merge(fold.merge(core, tuple(x[row] for x in suffixes)), fold.widen(block))
        given = *settings, *as_input(stop - 1)
        for out, result in zip(outputs, fold.results(state, *given), strict=True):
            out.store(place, result)
        if lanes > 1:
            # Rows can be far apart, but the next group of lanes usually follows this one.
            for array, row in [*[(x, stop - 1) for x in inputs], *[(x, place) for x in outputs]]:
                emit_prefetch(one.builder, one.builder.add(array.address(row), WORD(CACHE_LINE)), 2)
        strayed = Traced(one, np.bool, emitter.any(fold.out_of_range(state, *given)))
        return flags | strayed, head, tail, begin, np.maximum(stop, known), *core, *block

    write(suffixes, one.lift(_LEAF), identity)
    unknown = [one.lift(-1)] * 4
    strayed, *_ = repeat(count, window, one.lift(False), *unknown, *identity, *empty)
    return np.where(strayed, OUT_OF_RANGE, 0)
