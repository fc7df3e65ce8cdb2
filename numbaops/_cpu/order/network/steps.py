"""The steps of the driver in `short`. A *row* is a cache line, with an element of each slice.

Rows hold values, not keys, since every processor has a minimum and a maximum of floats. A gap is
held as the greatest value, and the `tally` counts each lane's other elements.
"""

from typing import Any

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.reducers.base import missing
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, emit_prefetch
from numbaops._cpu.order.interpolate import Quantile
from numbaops._cpu.order.zero_nan_order import is_irregular
from numbaops._cpu.simd.vectors import Access, Vectors

# Batches of slices are prefetched this many ahead.
_AHEAD = 2
# Quantiles are finished in float64, this many lanes at a time: more would spill from the registers.
_FINISHED_LANES = 8
_INDEX_BITS = 16


class Rows:
    """Gives each slice in ascending order.

    Zeros get either sign, and NaNs become NumPy's own. Lost bits set `FLOAT_ERROR`.
    """

    _keeps_bits = True

    def __init__(self, recipe: Any, source: Access, target: Access) -> None:
        assert source.dtype is not None
        self._recipe, self._source, self._target = recipe, source, target
        self._dtype, working = dtypes.native(source.dtype), self.working(source.dtype)
        self._row, self._lanes = Access(working, 1), CACHE_LINE // working.itemsize
        self._has_gaps = keys.has_nan(self._dtype)
        self._tally = Access(np.dtype(f"i{max(working.itemsize, 2)}"), 1)

    @staticmethod
    def working(dtype: np.dtype) -> np.dtype:
        """The type in which rows hold values of `dtype`."""
        if dtypes.is_half(dtype):
            return dtypes.FLOAT32
        return np.dtype({"b": "u1", "m": "i8", "M": "i8"}.get(dtype.kind, dtypes.native(dtype)))

    @staticmethod
    def result(recipe: Any, dtype: np.dtype) -> np.dtype:
        """The type of the output."""
        return dtype

    def lanes(self, builder: Any) -> Any:
        """How many slices go through the network together."""
        return WORD(self._lanes)

    def given_lanes(self, builder: Any) -> Any:
        """For how many slices `give` writes a result."""
        return WORD(self._lanes)

    def clear(self, builder: Any, tally: Any) -> None:
        """Start a batch."""
        Vectors(builder, self._lanes).store(0, self._tally, tally, WORD(0))

    def take(
        self, builder: Any, memory: Any, tally: Any, row: Any, at: Any, stride: Any, count: Any
    ) -> Any:
        """Fill a row from the input, and give the flags."""
        emitter = Vectors(builder, self._lanes)
        if self._source.step:
            span = self._source.step * self._lanes * self._dtype.itemsize
            for offset in range(0, abs(span), CACHE_LINE):
                emit_prefetch(builder, builder.add(at, WORD(_AHEAD * span + offset)), 2)

        def emit(limit: Any) -> Any:
            value = emitter.load(self._source, at, stride, limit)
            if self._has_gaps:
                present = emitter.load(self._tally, tally, WORD(0)) + ~np.isnan(value)
                emitter.store(present, self._tally, tally, WORD(0))
            held = self._held(value, emitter.spread_word(row))
            emitter.store(held, self._row, _row_at(builder, memory, row), WORD(0))
            if self._keeps_bits and dtypes.kind(self._dtype) == "f":
                return builder.select(emitter.any(is_irregular(value)), WORD(FLOAT_ERROR), WORD(0))
            return None

        return emitter.whole_or_part(count, emit)

    def exchange(self, builder: Any, lower: Any, upper: Any) -> None:
        """Put two rows in order."""
        emitter = Vectors(builder, self._lanes)
        pair = [emitter.load(self._row, at, WORD(0)) for at in (lower, upper)]
        for value, at in zip(emitter.in_order(*pair), (lower, upper), strict=True):
            emitter.store(value, self._row, at, WORD(0))

    def give(
        self, builder: Any, memory: Any, tally: Any, k: Any, at: Any, stride: Any, *rest: Any
    ) -> Any:
        """Write each slice's result number `k`, and give the flags."""
        emitter = Vectors(builder, self._lanes)
        held = emitter.load(self._row, _row_at(builder, memory, k), WORD(0))
        is_gap = emitter.load(self._tally, tally, WORD(0))
        value = self._given(held, is_gap <= emitter.spread_word(k).astype(is_gap.dtype))

        def emit(limit: Any) -> None:
            emitter.store(
                value, self._target, at, stride, mask=limit and emitter.first_lanes(limit)
            )

        emitter.whole_or_part(rest[0], emit)

    def _held(self, value: Any, row: Any) -> Any:
        held = value.astype(self._row.dtype)
        if not self._has_gaps:
            return held
        if held.dtype.kind == "f":
            return np.where(held < np.inf, held, np.inf)
        return np.where(np.isnan(value), np.iinfo(np.int64).max, held)

    def _given(self, held: Any, is_gap: Any) -> Any:
        value = held.astype(self._dtype)
        return np.where(is_gap, missing(self._dtype), value) if self._has_gaps else value


class OrderRows(Rows):
    """Gives the stable order, for values of up to four bytes.

    An element's key and its position make the bits of a float64 that is positive and normal.
    """

    _keeps_bits = False

    @staticmethod
    def working(dtype: np.dtype) -> np.dtype:
        return dtypes.FLOAT64

    @staticmethod
    def result(recipe: Any, dtype: np.dtype) -> np.dtype:
        return dtypes.INT64

    def _held(self, value: Any, row: Any) -> Any:
        (key,) = keys.encode(value)
        return (key.astype(np.int64) << _INDEX_BITS | row | 1 << 62).view(np.float64)

    def _given(self, held: Any, is_gap: Any) -> Any:
        return held.view(np.int64) & (1 << _INDEX_BITS) - 1


class SummaryRows(Rows):
    """Gives results that are computed in float64, for a part of the lanes at a time."""

    _keeps_bits = False

    def given_lanes(self, builder: Any) -> Any:
        return WORD(_FINISHED_LANES)

    def _part(self, builder: Any, memory: Any, tally: Any, first: Any) -> tuple[Vectors, Any, Any]:
        """For the lanes from `first` on: an emitter, the address of the rows, and the tally."""
        emitter, size = Vectors(builder, _FINISHED_LANES), self.working(self._dtype).itemsize
        tally = builder.add(tally, builder.mul(first, WORD(max(size, 2))))
        memory = builder.add(memory, builder.mul(first, WORD(size)))
        return emitter, memory, emitter.load(self._tally, tally, WORD(0))


class QuantileRows(SummaryRows):
    """Gives a result for each `q`."""

    _recipe: Quantile

    @staticmethod
    def result(recipe: Any, dtype: np.dtype) -> np.dtype:
        return recipe.result

    def give(
        self, builder: Any, memory: Any, tally: Any, k: Any, at: Any, stride: Any, *rest: Any
    ) -> Any:
        left, first, length, q, _ = rest
        quantile, working = self._recipe, self.working(self._dtype)
        emitter, memory, count = self._part(builder, memory, tally, first)
        if quantile.skip_nan and self._has_gaps:
            level = emitter.load(Access(dtypes.FLOAT64, 0), q, WORD(0))
            *ranks, share = quantile.method.locate(count.astype(np.int32).astype(np.float64), level)
            columns = emitter.load(Access(None, None), memory, WORD(working.itemsize))
            low, high = (emitter.fetch(working, columns + rank * CACHE_LINE) for rank in ranks)
        else:
            # All slices read the same two rows.
            one = Vectors(builder)
            level = one.load(Access(dtypes.FLOAT64, 0), q, WORD(0))
            *ranks, share = quantile.method.locate(
                one.spread_word(length).astype(np.float64), level
            )
            share = emitter.spread_word(share.view(np.int64).parts[0]).view(np.float64)
            places = [_row_at(builder, memory, rank.parts[0]) for rank in ranks]
            low, high = (emitter.load(self._row, place, WORD(0)) for place in places)
        if working.kind == "f":
            # As from keys, a zero comes out positive.
            low, high = low + 0.0, high + 0.0
        found = quantile.of(
            low, high, share, count, emitter.spread_word(length).astype(count.dtype)
        )

        def emit(limit: Any) -> Any:
            exist = emitter.first_lanes(limit) if limit else np.True_
            emitter.store(found, self._target, at, stride, mask=exist)
            is_empty = (count == 0) & exist & (quantile.skip_nan and self._has_gaps)
            return builder.select(emitter.any(is_empty), WORD(EMPTY), WORD(0))

        return emitter.whole_or_part(left, emit)


def _row_at(builder: Any, memory: Any, row: Any) -> Any:
    return builder.add(memory, builder.mul(row, WORD(CACHE_LINE)))
