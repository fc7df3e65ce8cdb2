"""Teams: the threads that share one slice, and the states that they pass between them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from numbaops._core.fold import Fold, State, select
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK
from numbaops._cuda.simt import operands

# Threads that fill the largest GPUs. It is the same on all, and so are the results.
BUSY_THREADS = 1 << 18
# Shared memory has a state for each pair of threads. Its 48 KB then hold states of up to 384 bytes.
PAIRS = BLOCK // 2


class Seating(NamedTuple):
    """Members of a team sit `spacing` threads apart, so that neighbours read neighbouring memory.

    Both numbers are powers of two, and their product is at most a block.
    """

    size: int
    spacing: int

    def threads(self, teams: int) -> int:
        """How many threads seat this many teams."""
        return -(-teams // self.spacing) * self.spacing * self.size

    def exponents(self) -> tuple[int, int]:
        """The seating as a kernel's argument."""
        return self.size.bit_length() - 1, self.spacing.bit_length() - 1


@instructions.step
def seat(thread: Any, exponents: Any) -> tuple[Any, Any]:
    """The team of a thread of the grid, and which of its members the thread is."""
    size, spacing = exponents
    row = thread >> spacing
    return (row >> size << spacing) + (thread - (row << spacing)), row & ((1 << size) - 1)


@instructions.step
def part_of(team: Any, slices: Any) -> Any:
    """Which part of its slice a team has. All slices' first parts come first."""
    return instructions.divide(team, slices)[0]


seek = instructions.step(operands.seek)


def identity(fold: Fold) -> State:
    """The state of no elements, as values."""
    return tuple(map(instructions.constant, fold.identity()))


def merge(fold: Fold, earlier: State, later: State) -> State:
    """The state of both, in the types of the first: a kernel's variable can't change its type."""
    pairs = zip(fold.merge(earlier, later), earlier, strict=True)
    return tuple([new if new.dtype == old.dtype else new.astype(old.dtype) for new, old in pairs])


def include(
    fold: Fold, state: State, packs: Sequence[Sequence[Any]], counted: Sequence[Any] = ()
) -> State:
    """`state`, followed by the elements of `packs`, each of which has a value per input.

    If `counted` has a flag for each pack but the first, those without it are left out.
    """
    start, steps = (
        tuple(map(instructions.constant, fold.start())),
        fold.block_steps // len(packs[0]),
    )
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
def shuffle(states: Sequence[State], lane: Any) -> tuple[State, ...]:
    """The states of another lane. The whole warp must call this."""
    return _grouped(instructions.shuffle(_flat(states), lane), states)


@instructions.step
def publish(states: Sequence[State], shared: Any, pair: Any) -> None:
    """Put a thread's states in its pair's place in shared memory."""
    for field, at in zip(_flat(states), _slots(states, pair), strict=True):
        instructions.store(at, [field], shared=shared)


@instructions.step
def published(like: Sequence[State], shared: Any, pair: Any) -> tuple[State, ...]:
    """The states that a thread of the `pair` has put in shared memory."""
    slots = zip(_flat(like), _slots(like, pair), strict=True)
    return _grouped([instructions.load(at, x.dtype, shared=shared)[0] for x, at in slots], like)


def _flat(states: Sequence[State]) -> list[Any]:
    return [field for state in states for field in state]


def _grouped(fields: Iterable[Any], like: Sequence[State]) -> tuple[State, ...]:
    remaining = iter(fields)
    return tuple([tuple(itertools.islice(remaining, len(state))) for state in like])


def _slots(states: Sequence[State], pair: Any) -> list[Any]:
    sizes = [field.dtype.itemsize for field in _flat(states)]
    starts = itertools.accumulate(sizes, initial=0)
    return [pair * size + PAIRS * start for size, start in zip(sizes, starts, strict=False)]
