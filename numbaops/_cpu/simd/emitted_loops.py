"""Tools to emit a whole C function, loops included, from traced values and without Numba."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from numbaops._core import dtypes, loops
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.compile.templates import Completed, one_step
from numbaops._cpu.simd.vectors import Access, Vectors

# How many slices, or segments of one slice, are processed side by side.
LANES = 8


def address(emit: Callable[..., Value], *recipe: Hashable) -> int:
    """The address of the function that `emit(*recipe, *arguments)` emits. It takes five int64s."""
    return jit.address(_completed, typesystem.words(5), emit, recipe)


class _Steps(NamedTuple):
    emit: Callable[..., Value]
    recipe: tuple[Hashable, ...]

    def run(self, builder: ir.IRBuilder, *words: ir.Value) -> ir.Value | None:
        one = Vectors(builder)
        found = self.emit(*self.recipe, *[Traced(one, np.int64, word) for word in words])
        return None if found is None else one.lift(found, dtypes.INT64).parts[0]


def _completed(emit: Callable[..., Value], recipe: tuple[Hashable, ...]) -> Completed:
    return Completed(one_step, (), _Steps(emit, recipe))


def words_at(place: Value, dtype: DTypeLike = np.int64, lanes: int = 1) -> Iterator[Value]:
    """Load successive 8-byte values from the address `place`, and broadcast each to all lanes."""
    emitter = Vectors(place.emitter.builder, lanes)
    for offset in itertools.count(0, WORD_BYTES):
        yield emitter.load(Access(np.dtype(dtype), 0), (place + offset).parts[0], WORD(0))


def repeat(count: Value, body: Callable[..., Value], *state: Value) -> tuple[Value, ...]:
    """Emit `for k in range(count): state = body(k, *state)`. The state is of traced values."""

    def step(k: Value, *held: Value) -> tuple[Value, ...]:
        return k + 1, *(body(k, *held) or ())

    return loops.repeat(lambda k, *_: k < count, step, count.emitter.lift(0), *state)[1:]


@contextlib.contextmanager
def only_if(condition: Value) -> Iterator[None]:
    """What is emitted within this block runs where a traced `condition` of one lane holds."""
    with condition.emitter.builder.if_then(condition.parts[0]):
        yield


class Rows:
    """Rows of `lanes` values from the address `start` on."""

    def __init__(self, start: Value, dtype: np.dtype, lanes: int = LANES) -> None:
        self.start, self.dtype = start, dtype
        self.emitter = Vectors(start.emitter.builder, lanes)

    def __getitem__(self, row: Value) -> Value:
        return self.emitter.load(*self._place(row))

    def __setitem__(self, row: Value, value: Value) -> None:
        self.emitter.store(value, *self._place(row))

    def _place(self, row: Value) -> tuple[Access, ir.Value, ir.Value]:
        at = self.start + row * (self.emitter.lanes * self.dtype.itemsize)
        return Access(self.dtype, 1), at.parts[0], WORD(self.dtype.itemsize)


def write(fields: Sequence[Rows], row: Value, values: Sequence[Value]) -> None:
    """Put a value in that row of each of the `fields`."""
    for field, value in zip(fields, values, strict=True):
        field[row] = value
