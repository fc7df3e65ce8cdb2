"""The window driver, which runs any reducer over moving windows, a tile of results at a time."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import dtypes, layout, loops
from numbaops._core.fold import OUT_OF_RANGE, Fold, State
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Argument, Value
from numbaops._core.windows import Tiling
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import LANES, Rows, repeat, words_at, write
from numbaops._cpu.windows import panels
from numbaops._cpu.windows.panels import Buffer

# The most values that are added in sequence. A longer tile is less accurate, and merges less often.
_TILE = 32
# Up to this window, it is quicker to read each tile's core than to precompute it in another pass.
_LONGEST_READ = 4 * _TILE


def tile_for(window: int) -> tuple[int, bool]:
    """The size of a tile, and whether its core should be precomputed."""
    return min(window, _TILE), window > _LONGEST_READ


def tiled(
    fold: Fold,
    inputs: Sequence[np.ndarray],
    carry: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    **how: Argument,
) -> int:
    """Write the results of each tile. See `Windowing`."""
    return plan_tiled(fold, inputs, carry, outputs, **how)(*inputs, *carry, *outputs)


def plan_tiled(
    fold: Fold,
    inputs: Sequence[np.ndarray],
    carry: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    *,
    pads: State,
    settings: tuple[float, ...],
    axis: int,
    length: int,
    tiling: Tiling,
    mode: str | None,
) -> Callable[..., int]:
    """`tiled`, as a function of the inputs, the carry and the outputs, in a row."""
    arrays = *inputs, *carry, *outputs
    padding = tuple([(pad.dtype, pad.tobytes()) for pad in pads])
    layouts, counts = tuple(map(layout.of, arrays)), (len(inputs), len(carry), len(settings))
    run = _plan(fold, layouts, padding, counts, axis, length, tiling, mode)
    return functools.partial(run, settings)


@planner
def _plan(
    fold: Fold,
    arrays: tuple[Layout, ...],
    padding: tuple[tuple[np.dtype, bytes], ...],
    counts: tuple[int, int, int],
    axis: int,
    length: int,
    tiling: Tiling,
    mode: str | None,
) -> Callable[..., int]:
    (given, carried, settings), (size, step, early, extra, late) = counts, tiling
    results = arrays[-1].shape[axis]
    total, overlap = -(-results // size), size - 1 + extra + size - step
    shape = panels.cut(arrays, axis, total, step, overlap)
    tiles, places = shape.units, shape.units * step
    bands: tuple[tuple[int, int], ...] = ((early, places + overlap),)
    if carried:
        bands += ((late, places),)
    inputs = [
        Buffer(k if k < given else None, np.frombuffer(pad, dtype)[0], bands, places, length, mode)
        for k, (dtype, pad) in enumerate(padding)
    ]
    for k, field in enumerate(fold.identity()[:carried], given):
        inputs.append(Buffer(k, field, ((0, tiles),), tiles, total))
    written = ((0, tiles * size),), tiles * size, results
    gets_places = fold.indexed and settings > 0
    inputs += [Buffer(None, np.float64(0), *written)] * gets_places
    outputs = [
        Buffer(k, np.zeros(1, array.dtype)[0], *written)
        for k, array in enumerate(arrays[given + carried :], given + carried)
    ]
    work = [Buffer(None, field, ((0, size),)) for field in fold.identity()]
    kinds = tuple(dtype for dtype, _ in padding)
    recipe = fold, kinds, settings, bool(carried), bool(carried or extra), gets_places
    numbers = size, step, extra, places + overlap if carried else late - early
    routine = emitted_loops.address(_tiles, *recipe)
    return panels.plan(routine, numbers, arrays, axis, shape, inputs, outputs, work)


def _tiles(
    fold: Fold,
    kinds: tuple[np.dtype, ...],
    setting_count: int,
    has_carry: bool,
    has_core: bool,
    gets_places: bool,
    memory: Value,
    words: Value,
    scalars: Value,
    work: Value,
    wanted: Value,
) -> Value:
    found, values = words_at(words), words_at(scalars, np.float64, LANES)
    fields = [field.dtype for field in fold.identity()]
    result_kinds = fold.result_dtypes(*[dtypes.FLOAT64] * (setting_count + gets_places))
    inputs, carry, places, outputs = (
        [Rows(memory + next(found), dtype) for dtype in group]
        for group in (kinds, fields * has_carry, [dtypes.FLOAT64] * gets_places, result_kinds)
    )
    suffixes = [Rows(work + next(found), dtype) for dtype in fields]
    size, step, extra, late = (next(found) for _ in range(4))
    settings, emitter = [next(values) for _ in range(setting_count)], inputs[0].emitter
    start, identity = (tuple(map(emitter.lift, x)) for x in (fold.start(), fold.identity()))

    def absorb(block: State, row: Value) -> State:
        return fold.absorb(block, *[rows[row] for rows in inputs])

    def tile(k: Value, flags: Value) -> State:
        first, core = k * step, tuple(rows[k] for rows in carry) or identity

        def add_block(number: Value, *state: Value) -> State:
            row, count = first + size - 1 + number * _TILE, extra - number * _TILE
            block = repeat(np.minimum(count, _TILE), lambda j, *x: absorb(x, row + j), *start)
            return fold.merge(state, fold.widen(block))

        def suffix(j: Value, *block: Value) -> State:
            block = absorb(block, first + size - 2 - j)
            state = fold.widen(block)
            write(suffixes, size - 2 - j, fold.merge(core, state) if has_core else state)
            return block

        def prefix(j: Value, flags: Value, *block: Value) -> State:
            block, row = absorb(block, first + late + j), k * size + j
            state = fold.merge(tuple(rows[j] for rows in suffixes), fold.widen(block))
            given = *settings, *[rows[row] for rows in places]
            write(outputs, row, fold.results(state, *given))
            strayed = emitter.any(fold.out_of_range(state, *given))
            return flags | Traced(flags.emitter, np.bool, strayed), *block

        if has_core:
            core = repeat((extra + _TILE - 1) >> _TILE.bit_length() - 1, add_block, *core)
        write(suffixes, size - 1, core)
        repeat(size - 1, suffix, *start)
        return k + 1, repeat(np.minimum(size, wanted - k * size), prefix, flags, *start)[0]

    state = map(memory.emitter.lift, (0, False))
    _, out_of_range = loops.repeat(lambda k, _: k * size < wanted, tile, *state)
    return np.where(out_of_range, OUT_OF_RANGE, 0)
