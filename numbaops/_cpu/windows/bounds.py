"""Finding the bounds of windows by time, for several results at once."""

import functools
from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes, layout, loops
from numbaops._core.fold import State
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._core.window_bounds import Bounds, Interval, bisect, comparable, precedes
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.windows import emitted_loops, runs
from numbaops._cpu.windows.emitted_loops import LANES, repeat

# How many places are compared with `LANES` bounds before a branch. From one group of results to the
# next, a bound advances by `LANES` on average, and a second round would be mispredicted.
_ROUND = 12


def window_bounds(x: np.ndarray, axis: int, interval: Interval, start: int, stop: int) -> Bounds:
    """The bounds of the windows of the places from `start` up to `stop`."""
    # Each slice's bounds are contiguous, and are padded to whole vectors.
    others = x.shape[:axis] + x.shape[axis + 1 :]
    padded = np.empty((2, *others, stop - start + LANES), np.int64)
    starts, stops = np.moveaxis(padded[..., :-LANES], -1, axis + 1)
    run = _plan(layout.of(x), layout.of(starts), axis, interval.is_mirrored)
    run([start, x.shape[axis], *interval.words()], x, starts, stops)
    return Bounds(start, starts, stops)


@planner
def _plan(x: Layout, bounds: Layout, axis: int, is_mirrored: bool) -> Callable[..., int]:
    access = Access(x.dtype, 1 if x.strides[axis] == x.dtype.itemsize else None)
    routine = emitted_loops.address(_search, access, is_mirrored)
    return runs.Slices.of((x, bounds, bounds), axis, shared=1).plan(routine, bounds.shape[axis])


def _search(access: Access, is_mirrored: bool, *arguments: Value) -> None:
    """Bisect for a run's first bound. Then count the places that precede each vector of bounds."""
    addresses, words, first, count, _ = arguments
    (x, *outputs), numbers = runs.operands([access] * 3, 1, addresses, words)
    offset, length, *reach = (next(numbers) for _ in range(4))
    vectors = Vectors(words.emitter.builder, LANES)
    spread_reach = tuple(map(vectors.spread_value, reach))

    def at(place: Value) -> Value:
        return comparable(x.load(np.minimum(place, length - 1)))

    def find(out: runs.Operand, is_stop: bool) -> None:
        holds = functools.partial(precedes, is_stop=is_stop, is_mirrored=is_mirrored)

        def group(k: Value, known: Value) -> State:
            place, left = first + k * LANES, np.minimum(count - k * LANES, LANES)
            rest = x.stride.parts[0], left.parts[0]
            loaded = vectors.load(access, x.address(offset + place), *rest)
            own, last = comparable(loaded), at(offset + place + left - 1)

            def compare(cursor: Value, found: Value, _: Value) -> State:
                for other in [at(cursor + j) for j in range(_ROUND)]:
                    found = found + holds(vectors.spread_value(other), own, spread_reach).astype(
                        np.int64
                    )
                cursor = cursor + _ROUND
                return cursor, found, holds(other, last, reach) & (cursor < length)

            found, searches = vectors.spread_value(known), known.emitter.lift(True)
            if is_stop:
                # Without ties or a centre, each window ends at its own place.
                is_inner = offset + place + LANES < length
                start = np.where(is_inner, offset + place + 1, offset + place)
                following = comparable(vectors.load(access, x.address(start), *rest))
                reached = vectors.any(holds(following, own, spread_reach))
                searches = ~is_inner | Traced(known.emitter, np.bool, reached)
                ends = vectors.load(Access(None, None), start.parts[0], WORD(1))
                found = np.where(vectors.spread_value(searches), found, ends)
            state = known, found, searches
            found = loops.repeat(lambda *state: state[2], compare, *state)[1]
            found = np.minimum(found, vectors.spread_value(length))
            vectors.store(found, Access(dtypes.INT64, 1), out.address(place), WORD(WORD_BYTES))
            last_lane = vectors.builder.extract_element(found.parts[0], WORD(LANES - 1))
            return (Traced(known.emitter, np.int64, last_lane),)

        own = at(offset + first)
        known = bisect(lambda place: holds(at(place), own, reach), length)
        repeat((count + LANES - 1) >> LANES.bit_length() - 1, group, known)

    for is_stop, out in enumerate(outputs):
        find(out, bool(is_stop))
