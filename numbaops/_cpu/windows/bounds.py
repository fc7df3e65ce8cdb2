"""Finding the bounds of windows by time, for several results at once."""

import functools
from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes, layout, loops
from numbaops._core.fold import State, select
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._core.window_bounds import Bounds, Interval, bisect, comparable, precedes
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import LANES, repeat
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.windows import runs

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
    (x, starts, stops), numbers = runs.operands([access] * 3, 1, addresses, words)
    offset, length, *distances = (next(numbers) for _ in range(4))
    one, vectors = words.emitter, Vectors(words.emitter.builder, LANES)
    if access.dtype and access.step:
        x = x._replace(stride=one.lift(access.dtype.itemsize))
    reach, spread_reach = tuple(distances), tuple(map(vectors.spread_value, distances))

    def at(place: Value) -> Value:
        return comparable(x.load(place))

    def vector_at(place: Value, size: Value) -> Value:
        return comparable(vectors.load(access, x.address(place), x.stride.parts[0], size.parts[0]))

    def find(out: runs.Operand, is_stop: bool) -> None:
        holds = functools.partial(precedes, is_stop=is_stop, is_mirrored=is_mirrored)

        def group(k: Value, known: Value) -> State:
            place, size = offset + first + k * LANES, np.minimum(count - k * LANES, LANES)
            own, last = vector_at(place, size), at(place + size - 1)

            def in_rounds(places: int, *state: Value) -> State:
                def compare(cursor: Value, found: Value, _: Value) -> State:
                    for other in [at(cursor + j) for j in range(places)]:
                        found = found + holds(vectors.spread_value(other), own, spread_reach)
                    return cursor + places, found, holds(other, last, reach)

                return loops.repeat(
                    lambda at, _, more: more & (at + places <= length), compare, *state
                )

            found: Value = vectors.spread_value(known)
            searches = one.lift(True)
            if is_stop:
                # Without ties or a centre, each window ends at its own place.
                is_inner = place + LANES < length
                following = place + is_inner
                reached = vectors.any(holds(vector_at(following, size), own, spread_reach))
                searches = ~is_inner | Traced(one, np.bool, reached)
                ends = vectors.load(Access(None, None), following.parts[0], WORD(1))
                (found,) = select(vectors.spread_value(searches), (found,), (ends,))
            _, found, _ = in_rounds(1, *in_rounds(_ROUND, known, found, searches))
            target = out.start + (place - offset) * WORD_BYTES
            vectors.store(found, Access(dtypes.INT64, 1), target.parts[0], WORD(WORD_BYTES))
            last_lane = one.builder.extract_element(found.parts[0], WORD(LANES - 1))
            return (Traced(one, np.int64, last_lane),)

        own = at(offset + first)
        known = bisect(lambda place: holds(at(place), own, reach), length)
        repeat((count + LANES - 1) >> LANES.bit_length() - 1, group, known)

    find(starts, is_stop=False)
    find(stops, is_stop=True)
