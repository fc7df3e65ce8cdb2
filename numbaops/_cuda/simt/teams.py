"""A team is the threads that reduce one slice. They exchange states by shuffle or shared memory."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from numbaops._core.fold import Fold, State, select
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, SHARED_BYTES, SharedArray, Words
from numbaops._cuda.simt import operands

# Enough threads to fill the largest GPU. It is the same on every GPU, so that results are too.
BUSY_THREADS = 1 << 18
# Shared memory holds one state for each pair of a block's threads.
PAIRS = BLOCK // 2
MOST_STATE_BYTES = SHARED_BYTES // PAIRS


class Seating(NamedTuple):
    """A team's size, and how many threads apart its members are. Spacing coalesces the loads.

    Both numbers are powers of two, and their product is at most a block.
    """

    size: int
    spacing: int

    def threads(self, teams: int) -> int:
        """How many threads this many teams take."""
        return -(-teams // self.spacing) * self.spacing * self.size

    def exponents(self) -> tuple[int, int]:
        """The base-2 logarithms of both numbers, which is how kernels take them."""
        return self.size.bit_length() - 1, self.spacing.bit_length() - 1


@instructions.step
def seat(thread: Value, exponents: Words) -> tuple[Value, Value]:
    """The team of a thread of the grid, and which of its members the thread is."""
    size, spacing = exponents
    row = thread >> spacing
    return (row >> size << spacing) + (thread - (row << spacing)), row & ((1 << size) - 1)


@instructions.step
def part_of(team: Value, slices: Value) -> Value:
    """Which part of its slice a team reduces. Teams are ordered by part, and then by slice."""
    return instructions.divide(team, slices)[0]


seek = instructions.step(operands.seek)


def identity(fold: Fold) -> State:
    """The state of no elements, as values."""
    return tuple(map(instructions.constant, fold.identity()))


def merge(fold: Fold, earlier: State, later: State) -> State:
    """Merge two states, keeping the first's dtypes, since a kernel's variables have fixed types."""
    pairs = zip(fold.merge(earlier, later), earlier, strict=True)
    return tuple([new if new.dtype == old.dtype else new.astype(old.dtype) for new, old in pairs])


def include(
    fold: Fold, state: State, packs: Sequence[Sequence[Value]], counted: Sequence[Value] = ()
) -> State:
    """Add the elements of `packs` to `state`. Each element has one value for each input.

    `counted` may hold a flag for each pack after the first. Packs with a false flag are skipped.
    """
    start = tuple(map(instructions.constant, fold.start()))
    steps = fold.block_steps // len(packs[0])
    for first in range(0, len(packs), steps):
        block = start
        for k, pack in enumerate(packs[first : first + steps], first):
            before = block
            for element in pack:
                block = fold.absorb(block, *element)
            block = select(counted[k - 1], block, before) if k and counted else block
        state = merge(fold, state, fold.widen(block))
    return state


def state_bytes(fold: Fold) -> int:
    """What a state takes in registers, and in shared memory when a thread publishes it."""
    return sum(field.dtype.itemsize for field in fold.identity())


@instructions.step
def shuffle(states: Sequence[State], lane: Value) -> tuple[State, ...]:
    """The states of another lane. The whole warp must call this."""
    return _grouped(instructions.shuffle(_flat(states), lane), states)


@instructions.step
def publish(states: Sequence[State], shared: SharedArray, pair: Value) -> None:
    """Put a thread's states in its pair's place in shared memory."""
    for field, at in zip(_flat(states), _slots(states, pair), strict=True):
        instructions.store(at, [field], shared=shared)


@instructions.step
def published(like: Sequence[State], shared: SharedArray, pair: Value) -> tuple[State, ...]:
    """The states that a thread of the `pair` has put in shared memory."""
    slots = zip(_flat(like), _slots(like, pair), strict=True)
    return _grouped([instructions.load(at, x.dtype, shared=shared)[0] for x, at in slots], like)


def _flat(states: Sequence[State]) -> list[Value]:
    return [field for state in states for field in state]


def _grouped(fields: Iterable[Value], like: Sequence[State]) -> tuple[State, ...]:
    remaining = iter(fields)
    return tuple([tuple(itertools.islice(remaining, len(state))) for state in like])


def _slots(states: Sequence[State], pair: Value) -> list[Value]:
    sizes = [field.dtype.itemsize for field in _flat(states)]
    starts = itertools.accumulate(sizes, initial=0)
    return [pair * size + PAIRS * start for size, start in zip(sizes, starts, strict=False)]
