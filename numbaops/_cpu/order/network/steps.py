"""The SIMD steps of `driver`. A *row* is a cache line that holds one element of each slice.

Rows hold values rather than keys, since every processor has a minimum and a maximum of floats. A
NaN is held as the greatest value, and the `tally` counts the other elements of each lane.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from numbaops._core import dtypes, keys
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.reducers.base import missing
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, emit_prefetch
from numbaops._cpu.order.interpolate import Quantile
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.sorting.zero_nan_bits import is_irregular

# Batches of slices are prefetched this many ahead.
_AHEAD = 2
# Quantiles are finished in float64, this many lanes at a time: more would spill from the registers.
_FINISHED_LANES = 8
_INDEX_BITS = 16

# What a kind of rows computes: a `Quantile`, a `Statistic`, or None for a sort.
Recipe = Any


class Rows:
    """Writes each slice in ascending order.

    Zeros get either sign, and NaNs become NumPy's own. Lost bits set `FLOAT_ERROR`.
    """

    _keeps_bits = True

    def __init__(self, recipe: Recipe, source: Access, target: Access) -> None:
        assert source.dtype is not None
        self._recipe, self._source, self._target = recipe, source, target
        self._dtype, working = dtypes.native(source.dtype), self.working(source.dtype)
        self._row, self._lanes = Access(working, 1), CACHE_LINE // working.itemsize
        self._has_nan = keys.has_nan(self._dtype)
        self._tally = Access(np.dtype(f"i{max(working.itemsize, 2)}"), 1)

    @staticmethod
    def working(dtype: np.dtype) -> np.dtype:
        """The type in which rows hold values of `dtype`."""
        if dtypes.is_half(dtype):
            return dtypes.FLOAT32
        return np.dtype({"b": "u1", "m": "i8", "M": "i8"}.get(dtype.kind, dtypes.native(dtype)))

    @staticmethod
    def result(recipe: Recipe, dtype: np.dtype) -> np.dtype:
        """The type of the output."""
        return dtype

    def lanes(self, builder: ir.IRBuilder) -> ir.Value:
        """How many slices go through the network together."""
        return WORD(self._lanes)

    def written_lanes(self, builder: ir.IRBuilder) -> ir.Value:
        """For how many slices one call of `write` stores a result."""
        return WORD(self._lanes)

    def clear(self, builder: ir.IRBuilder, tally: ir.Value) -> None:
        """Start a batch."""
        Vectors(builder, self._lanes).store(0, self._tally, tally, WORD(0))

    def read(
        self,
        builder: ir.IRBuilder,
        memory: ir.Value,
        tally: ir.Value,
        row: ir.Value,
        at: ir.Value,
        stride: ir.Value,
        count: ir.Value,
    ) -> ir.Value:
        """Fill a row from the input, and return the flags."""
        emitter = Vectors(builder, self._lanes)
        if self._source.step:
            span = self._source.step * self._lanes * self._dtype.itemsize
            for offset in range(0, abs(span), CACHE_LINE):
                emit_prefetch(builder, builder.add(at, WORD(_AHEAD * span + offset)), 2)

        def emit(limit: ir.Value | None) -> ir.Value:
            value = emitter.load(self._source, at, stride, limit)
            if self._has_nan:
                present = emitter.load(self._tally, tally, WORD(0)) + ~np.isnan(value)
                emitter.store(present, self._tally, tally, WORD(0))
            held = self._to_row(value, emitter.spread_word(row))
            emitter.store(held, self._row, _row_at(builder, memory, row), WORD(0))
            if self._keeps_bits and dtypes.kind(self._dtype) == "f":
                return builder.select(emitter.any(is_irregular(value)), WORD(FLOAT_ERROR), WORD(0))
            return None

        return emitter.whole_or_part(count, emit)

    def exchange(self, builder: ir.IRBuilder, lower: ir.Value, upper: ir.Value) -> None:
        """Put two rows in order."""
        emitter = Vectors(builder, self._lanes)
        pair = [emitter.load(self._row, at, WORD(0)) for at in (lower, upper)]
        for value, at in zip(emitter.in_order(*pair), (lower, upper), strict=True):
            emitter.store(value, self._row, at, WORD(0))

    def write(
        self,
        builder: ir.IRBuilder,
        memory: ir.Value,
        tally: ir.Value,
        k: ir.Value,
        at: ir.Value,
        stride: ir.Value,
        *rest: ir.Value,
    ) -> ir.Value:
        """Write each slice's result number `k`, and return the flags."""
        emitter = Vectors(builder, self._lanes)
        held = emitter.load(self._row, _row_at(builder, memory, k), WORD(0))
        is_nan = emitter.load(self._tally, tally, WORD(0))
        value = self._from_row(held, is_nan <= emitter.spread_word(k).astype(is_nan.dtype))

        def emit(limit: ir.Value | None) -> None:
            emitter.store(
                value, self._target, at, stride, mask=limit and emitter.first_lanes(limit)
            )

        emitter.whole_or_part(rest[0], emit)

    def _to_row(self, value: Value, row: Value) -> Value:
        held = value.astype(self._row.dtype)
        if not self._has_nan:
            return held
        if held.dtype.kind == "f":
            return np.where(held < np.inf, held, np.inf)
        return np.where(np.isnan(value), np.iinfo(np.int64).max, held)

    def _from_row(self, held: Value, is_nan: Value) -> Value:
        value = held.astype(self._dtype)
        return np.where(is_nan, missing(self._dtype), value) if self._has_nan else value


class OrderRows(Rows):
    """Writes the stable argsort, for values of up to four bytes.

    An element's key and its position make the bits of a float64 that is positive and normal.
    """

    _keeps_bits = False

    @staticmethod
    def working(dtype: np.dtype) -> np.dtype:
        return dtypes.FLOAT64

    @staticmethod
    def result(recipe: Recipe, dtype: np.dtype) -> np.dtype:
        return dtypes.INT64

    def _to_row(self, value: Value, row: Value) -> Value:
        (key,) = keys.encode(value)
        return (key.astype(np.int64) << _INDEX_BITS | row | 1 << 62).view(np.float64)

    def _from_row(self, held: Value, is_nan: Value) -> Value:
        return held.view(np.int64) & (1 << _INDEX_BITS) - 1


class SummaryRows(Rows):
    """Writes results that are computed in float64, for some of the lanes at a time."""

    _keeps_bits = False

    def written_lanes(self, builder: ir.IRBuilder) -> ir.Value:
        return WORD(_FINISHED_LANES)

    def _part(
        self, builder: ir.IRBuilder, memory: ir.Value, tally: ir.Value, first: ir.Value
    ) -> tuple[Vectors, Value, Value]:
        """For the lanes from `first` on: an emitter, the address of the rows, and the tally."""
        emitter, size = Vectors(builder, _FINISHED_LANES), self.working(self._dtype).itemsize
        tally = builder.add(tally, builder.mul(first, WORD(max(size, 2))))
        memory = builder.add(memory, builder.mul(first, WORD(size)))
        return emitter, memory, emitter.load(self._tally, tally, WORD(0))


class QuantileRows(SummaryRows):
    """Writes a quantile for each `q`."""

    _recipe: Quantile

    @staticmethod
    def result(recipe: Recipe, dtype: np.dtype) -> np.dtype:
        return recipe.result

    def write(
        self,
        builder: ir.IRBuilder,
        memory: ir.Value,
        tally: ir.Value,
        k: ir.Value,
        at: ir.Value,
        stride: ir.Value,
        *rest: ir.Value,
    ) -> ir.Value:
        left, first, length, q, _ = rest
        quantile, working = self._recipe, self.working(self._dtype)
        emitter, memory, count = self._part(builder, memory, tally, first)
        if quantile.skip_nan and self._has_nan:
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
            # Adding zero makes -0.0 positive, as in the methods that select keys.
            low, high = low + 0.0, high + 0.0
        found = quantile.of(
            low, high, share, count, emitter.spread_word(length).astype(count.dtype)
        )

        def emit(limit: ir.Value | None) -> ir.Value:
            exist = emitter.first_lanes(limit) if limit else np.True_
            emitter.store(found, self._target, at, stride, mask=exist)
            is_empty = (count == 0) & exist & (quantile.skip_nan and self._has_nan)
            return builder.select(emitter.any(is_empty), WORD(EMPTY), WORD(0))

        return emitter.whole_or_part(left, emit)


def _row_at(builder: ir.IRBuilder, memory: ir.Value, row: ir.Value) -> ir.Value:
    return builder.add(memory, builder.mul(row, WORD(CACHE_LINE)))
