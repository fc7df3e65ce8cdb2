"""C functions whose loops are emitted with their steps, so that none passes through Numba."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._core import dtypes, loops
from numbaops._core.trace import Traced
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.compile.templates import Completed, one_step
from numbaops._cpu.simd.vectors import Access, Vectors

# The slices, or stretches of one, that are worked on side by side.
LANES = 8


def address(emit: Callable[..., Any], *recipe: Hashable) -> int:
    """The C function of five words that `emit(*recipe, *words)` writes, given traced int64s."""
    return jit.address(_completed, typesystem.words(5), emit, recipe)


class _Steps(NamedTuple):
    emit: Callable[..., Any]
    recipe: tuple[Hashable, ...]

    def run(self, builder: Any, *words: Any) -> Any:
        one = Vectors(builder)
        found = self.emit(*self.recipe, *[Traced(one, np.int64, word) for word in words])
        return None if found is None else one.lift(found, dtypes.INT64).parts[0]


def _completed(emit: Callable[..., Any], recipe: tuple[Hashable, ...]) -> Completed:
    return Completed(one_step, (), _Steps(emit, recipe))


def words_at(place: Any, dtype: Any = np.int64, lanes: int = 1) -> Iterator[Any]:
    """The words from the address `place` on, each in all of the lanes."""
    emitter = Vectors(place.emitter.builder, lanes)
    for offset in itertools.count(0, WORD_BYTES):
        yield emitter.load(Access(np.dtype(dtype), 0), (place + offset).parts[0], WORD(0))


def repeat(count: Any, body: Callable[..., Any], *state: Any) -> tuple[Any, ...]:
    """Emit `for k in range(count): state = body(k, *state)`. The state is of traced values."""

    def step(k: Any, *held: Any) -> tuple[Any, ...]:
        return k + 1, *(body(k, *held) or ())

    return loops.repeat(lambda k, *_: k < count, step, count.emitter.lift(0), *state)[1:]


@contextlib.contextmanager
def only_if(condition: Any) -> Iterator[None]:
    """What is emitted within this block runs where a traced `condition` of one lane holds."""
    with condition.emitter.builder.if_then(condition.parts[0]):
        yield


class Rows:
    """Rows of `LANES` values from the address `start` on."""

    def __init__(self, start: Any, dtype: np.dtype) -> None:
        self.start, self.dtype = start, dtype
        self.emitter = Vectors(start.emitter.builder, LANES)

    def __getitem__(self, row: Any) -> Any:
        return self.emitter.load(*self._place(row))

    def __setitem__(self, row: Any, value: Any) -> None:
        self.emitter.store(value, *self._place(row))

    def _place(self, row: Any) -> tuple[Access, Any, Any]:
        at = self.start + row * (LANES * self.dtype.itemsize)
        return Access(self.dtype, 1), at.parts[0], WORD(self.dtype.itemsize)


def write(fields: Sequence[Rows], row: Any, values: Sequence[Any]) -> None:
    """Put a value in that row of each of the `fields`."""
    for field, value in zip(fields, values, strict=True):
        field[row] = value
