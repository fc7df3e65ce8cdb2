"""The window driver, for any reducer. Each thread computes a tile of results in its registers."""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import Fold, State, select
from numbaops._core.formulas import cast
from numbaops._core.stages import FromStates
from numbaops._core.types import Value
from numbaops._core.windows import Tiling, source_place
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, cuda, factory, holding
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise.creation import on_device
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import Cursor, Launch

# The results per thread. More of them share each read of the core, but each needs registers.
_TILE = 4
# Up to this window, the core is read for each tile, mostly from the cache.
_LONGEST_READ = 32


def tile_for(window: int) -> tuple[int, bool]:
    """The size of a tile, and whether its core should be precomputed."""
    return _TILE if window >= _TILE else 1, window > _LONGEST_READ


def tiled(
    fold: Fold,
    inputs: Sequence[Operand],
    carry: Sequence[View],
    outputs: Sequence[View],
    *,
    pads: State,
    settings: tuple[float, ...],
    axis: int,
    length: int,
    tiling: Tiling,
    mode: str | None,
) -> int:
    """Write the results of each tile. See `Windowing`."""
    views, full = [*map(on_device, inputs), *carry, *outputs], outputs[0].shape
    strides = [layout.broadcast_strides(layout.of(view), len(full)) for view in views]
    order = layout.memory_order(full, outputs[0].strides)
    shape = *full[:axis], -(-full[axis] // tiling.size), *full[axis + 1 :]
    # Cursors point to the starts of slices, and one more counts the tiles.
    kept = [(*own[:axis], 0, *own[axis + 1 :]) for own in strides]
    loops = layout.loops(shape, [*kept, layout.index_strides(shape, (axis,))], (), order)
    kernel = _tiling(
        fold,
        tuple([view.dtype for view in views[: len(inputs)]]),
        tuple([(pad.dtype, pad.tobytes()) for pad in pads]),
        tuple([view.dtype for view in carry]),
        tuple([view.dtype for view in outputs]),
        tiling.size,
        mode,
    )
    scalars = tuple(np.array(settings, np.float64).view(np.int64).tolist())
    places = *tiling[1:], length, full[axis]
    arguments = operands.nest(loops), tuple([own[axis] for own in strides]), places, scalars
    Launch(kernel, threads := math.prod(shape), (threads, *arguments))(*views, 0)
    return 0


@factory
def _tiling(
    fold: Fold,
    sources: tuple[np.dtype, ...],
    padding: tuple[tuple[np.dtype, bytes], ...],
    carried: tuple[np.dtype, ...],
    results: tuple[np.dtype, ...],
    size: int,
    mode: str | None,
) -> Kernel:
    pads = tuple(np.frombuffer(pad, dtype)[0] for dtype, pad in padding)

    def element(cursor: Cursor, down: Value, place: Value, length: Value) -> State:
        inside = (place >= 0) & (place < length)
        source = source_place(place, length, mode) if mode else np.where(inside, place, 0)
        at = operands.advance(cursor[:-1], down, source)
        values = [instructions.load(*pair)[0] for pair in zip(at, sources, strict=False)]
        given = zip([*values, place], pads, strict=False)
        found = tuple(cast(value, pad.dtype) for value, pad in given)
        return found if mode else select(inside, found, pads)

    @instructions.step
    def carry(cursor: Cursor, down: Value) -> State:
        at = operands.advance(cursor[:-1], down, cursor[-1])[len(sources) :]
        loaded = [instructions.load(*pair)[0] for pair in zip(at, carried, strict=False)]
        return tuple(loaded) or teams.identity(fold)

    @instructions.step
    def extend(core: State, cursor: Cursor, down: Value, place: Value, length: Value) -> State:
        return teams.include(fold, core, [[element(cursor, down, place, length)]])

    @instructions.step
    def finish(core: State, cursor: Cursor, down: Value, places: Value, scalars: Value) -> None:
        (step, early, _, late, length, count), tile = places, cursor[-1]
        settings = [instructions.from_words([word], dtypes.FLOAT64)[0] for word in scalars]
        behind = [element(cursor, down, tile * step + early + j, length) for j in range(size - 1)]
        ahead: Value = (element(cursor, down, tile * step + late + j, length) for j in range(size))
        # A load can't overtake a store, so all loads come first, unless they are large states.
        ahead = ahead if isinstance(fold, FromStates) else list(ahead)
        suffixes, block = [core], tuple(map(instructions.constant, fold.start()))
        for values in behind[::-1]:
            suffixes.append(teams.include(fold, suffixes[-1], [[values]]))
        for j, values in enumerate(ahead):
            block, place = fold.absorb(block, *values), tile * size + j
            state = fold.merge(suffixes.pop(), fold.widen(block))
            own = [place.astype(np.float64)] * (fold.indexed and bool(settings))
            at = operands.advance(cursor[:-1], down, place)[-len(results) :]
            found = zip(at, fold.results(state, *settings, *own), results, strict=True)
            for address, value, dtype in found:
                instructions.store(address, [value.astype(dtype)], guard=place < count)

    @cuda.jit
    def tiling(
        origin: Cursor, threads: int, nest: Value, down: Value, places: Value, scalars: Value
    ) -> None:
        thread = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if thread < threads:
            cursor = teams.seek(origin, nest, thread)
            core, first = carry(cursor, down), cursor[-1] * places[0] + places[1] + size - 1
            for place in range(first, first + places[2]):
                core = extend(core, cursor, down, place, places[4])
            finish(core, cursor, down, places, scalars)

    return holding(tiling, size * teams.state_bytes(fold))
