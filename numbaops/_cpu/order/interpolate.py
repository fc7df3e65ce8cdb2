"""From the values at two ranks to a quantile, for every method of selection."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from llvmlite import ir

from numbaops._core import keys
from numbaops._core.plans import planner
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import missing
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.compile.templates import Completed, one_step
from numbaops._cpu.simd.vectors import Access, Vectors

_KEY, _RANK, _Q = (Access(np.dtype(code), 1) for code in ("u8", "i8", "f8"))


@dataclass(frozen=True)
class Quantile:
    """What the code that interpolates is compiled for. Both dtypes have native byte order."""

    method: Method
    source: np.dtype
    result: np.dtype
    skip_nan: bool

    def of(self, low: Value, high: Value, share: Value, count: Value, length: Value) -> Value:
        """The result for a slice of `length` elements, of which `count` aren't NaN."""
        found = self.method.between(low, high, share, self.result)
        if not keys.has_nan(self.source):
            return found
        return np.where(
            count == 0 if self.skip_nan else count < length, missing(self.result), found
        )


def of_keys(
    low: Value, high: Value, share: Value, count: Value, length: Value, quantile: Quantile
) -> Value:
    """`Quantile.of`, given the two values' keys as uint64."""
    low, high = (decoded(key, quantile.source) for key in (low, high))
    return quantile.of(low, high, share, count, length)


def decoded(key: Value, dtype: np.dtype) -> Value:
    """The value of a key that is held as uint64. A NaN is NumPy's own."""
    value = keys.decode(key.astype(keys.key_dtype(dtype)), dtype)
    return (
        np.where(key > keys.ceiling(dtype), missing(dtype), value) if keys.has_nan(dtype) else value
    )


class LocateRanks:
    """The step `(count, q, ranks)`: write the two ranks that the float64 at `q` needs."""

    def __init__(self, quantile: Quantile) -> None:
        self._quantile = quantile

    def _locate(self, emitter: Vectors, count: ir.Value, q: ir.Value) -> tuple[Value, Value, Value]:
        number = Traced(emitter, np.int64, count).astype(np.float64)
        return self._quantile.method.locate(number, emitter.load(_Q, q, WORD(0)))

    def run(
        self,
        builder: ir.IRBuilder,
        count: ir.Value,
        q: ir.Value,
        ranks: ir.Value,
        *unused: ir.Value,
    ) -> None:
        emitter = Vectors(builder)
        for k, rank in enumerate(self._locate(emitter, count, q)[:2]):
            emitter.store(rank, _RANK, builder.add(ranks, WORD(k * WORD_BYTES)), WORD(0))


class WriteQuantile(LocateRanks):
    """The step `(count, q, keys, length, out)`: write the quantile of partitioned keys."""

    def run(
        self, builder: ir.IRBuilder, count: ir.Value, q: ir.Value, line: ir.Value, *rest: ir.Value
    ) -> None:
        (length, out), emitter, quantile = rest, Vectors(builder), self._quantile
        *ranks, share = self._locate(emitter, count, q)
        places = [builder.add(line, (rank * WORD_BYTES).parts[0]) for rank in ranks]
        low, high = (emitter.load(_KEY, place, WORD(0)) for place in places)
        counts = [Traced(emitter, np.int64, word) for word in (count, length)]
        found = of_keys(low, high, share, counts[0], counts[1], quantile)
        if keys.has_nan(quantile.result):
            found = np.where(counts[1] == 0, missing(quantile.result), found)
        emitter.store(found, Access(quantile.result, 1), out, WORD(0))


@planner
def address(steps: type, recipe: Hashable) -> int:
    """The address of `steps(recipe).run`, compiled as a C function of five words."""
    return jit.address(_completed, typesystem.words(5), steps, recipe)


def _completed(steps: type, recipe: Hashable) -> Completed:
    return Completed(one_step, (), steps(recipe))
