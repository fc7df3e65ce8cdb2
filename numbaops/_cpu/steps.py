"""A fold or a formula as intrinsics on SIMD registers: the steps of which the drivers are made.

A *cursor* is a tuple with the address of each operand, and `lane` a tuple with the stride between
each operand's lanes. `count` is how many elements are left; it may exceed the number of lanes.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from numbaops._core.fold import EMPTY, SUSPECT, Fold, State, select
from numbaops._core.formulas import Formula
from numbaops._core.trace import Traced
from numbaops._cpu.intrinsics import CACHE_LINE, WORD, emit_prefetch, operation
from numbaops._cpu.vectors import Access, Vectors

Accesses = tuple[Access, ...]


class _Registers(types.Type):
    """A block or a state, which Numba passes around without looking inside."""

    def __init__(self, example: State, lanes: int) -> None:
        self.fields, self.lanes = [field.dtype for field in example], lanes
        emitter = Vectors(None, lanes)
        parts = [[emitter.register(dtype)] * (1 + (dtype.kind == "c")) for dtype in self.fields]
        self.struct = ir.LiteralStructType([ir.LiteralStructType(part) for part in parts])
        super().__init__(name=f"Registers({self.fields}, {lanes})")

    def pack(self, builder: Any, state: State) -> Any:
        emitter = Vectors(builder, self.lanes)
        values = [emitter.lift(*pair) for pair in zip(state, self.fields, strict=True)]
        fields = [cgutils.make_anonymous_struct(builder, value.parts) for value in values]
        return cgutils.make_anonymous_struct(builder, fields)

    def unpack(self, builder: Any, struct: Any) -> State:
        emitter = Vectors(builder, self.lanes)
        pairs = zip(self.fields, cgutils.unpack_tuple(builder, struct), strict=True)
        return tuple(
            Traced(emitter, dtype, *cgutils.unpack_tuple(builder, f)) for dtype, f in pairs
        )


@register_model(_Registers)
class _RegistersModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Registers) -> None:
        super().__init__(manager, kind, kind.struct)


def _places(builder: Any, accesses: Accesses, cursor: Any, lane: Any) -> list[Any]:
    addresses, strides = (cgutils.unpack_tuple(builder, words) for words in (cursor, lane))
    return list(zip(accesses, addresses, strides, strict=True))


def _load_all(emitter: Vectors, places: Sequence[Any], count: Any) -> State:
    return tuple(emitter.load(access, at, stride, count) for access, at, stride in places)


def prefetcher(accesses: Accesses, lanes: int) -> Any:
    """The intrinsic `(cursor, ahead)` that starts to load the first operands' lanes further on."""

    def emit(builder: Any, cursor: Any, ahead: Any) -> None:
        addresses = map(builder.add, *[cgutils.unpack_tuple(builder, x) for x in (cursor, ahead)])
        for (dtype, step), address in zip(accesses, addresses, strict=False):
            if dtype is not None and step:
                for offset in range(0, abs(step) * lanes * dtype.itemsize, CACHE_LINE):
                    emit_prefetch(builder, builder.add(address, WORD(offset)))

    return operation(types.int64, emit)


def state_bytes(state: State) -> int:
    """The size of one lane of a block or a state."""
    return sum(field.dtype.itemsize for field in state)


class FoldSteps:
    """The intrinsics for `fold`, whose operands are `inputs`, `settings` and `outputs`, in order.

    With `collapse`, the lanes are parts of one slice, and are merged for its one result. Without,
    each lane is a slice of its own. Scans have a carried state in place of settings.
    """

    def __init__(
        self,
        fold: Fold,
        inputs: Accesses,
        settings: Accesses,
        outputs: Accesses,
        lanes: int,
        collapse: bool,
    ) -> None:
        self._fold, self._lanes, self._accesses = fold, lanes, inputs + settings + outputs
        self._inputs = slice(len(inputs))
        self._settings = slice(len(inputs), len(inputs) + len(settings))
        self._outputs = slice(len(inputs) + len(settings), None)
        self._collapse = collapse
        block = self._block = _Registers(fold.start(), lanes)
        state = self._state = _Registers(fold.identity(), lanes)
        self.state_size = -(-lanes * state_bytes(fold.identity()) // 64) * 64

        self.start = operation(block, lambda builder: block.pack(builder, fold.start()))
        self.identity = operation(state, lambda builder: state.pack(builder, fold.identity()))
        self.absorb = operation(block, self._absorb)
        self.fetch = prefetcher(inputs, lanes)
        self.include = operation(state, self._include)
        self.finish = operation(types.int64, self._finish)
        self.undecided = operation(types.boolean, self._undecided)
        self.save = operation(types.int64, self._save)
        self.restore = operation(state, self._restore)
        self.carried = operation(state, self._carried)
        self.finish_prefix = operation(types.int64, functools.partial(self._finish, scan=True))

    def scalar_result(
        self, settings: Sequence[np.ndarray] | None, dtype: np.dtype
    ) -> tuple[Any, Any]:
        """Intrinsics `(state, setting)` for a collapsed state's result, and whether it is empty.

        The number `setting` is used only if there are no fixed `settings`.
        """

        def finished(builder: Any, packed: Any, setting: Any, part: int) -> Any:
            emitter, state = self._per_slice(builder, packed)
            kind = np.int64 if setting.type == WORD else np.float64
            known = (
                [Traced(emitter, kind, setting)]
                if settings is None
                else map(emitter.lift, settings)
            )
            parts = emitter.lift(
                (self._fold.results, self._fold.alerts)[part](state, *known)[0]
            ).parts
            return cgutils.make_anonymous_struct(builder, parts) if len(parts) > 1 else parts[0]

        kinds = numba.from_dtype(dtype), types.boolean
        result, is_empty = (
            operation(kinds[part], functools.partial(finished, part=part)) for part in (0, 1)
        )
        return result, is_empty

    def _absorb(self, builder: Any, packed: Any, cursor: Any, lane: Any, count: Any) -> Any:
        """The block with the elements at the cursor."""
        emitter, block = Vectors(builder, self._lanes), self._block.unpack(builder, packed)
        places = _places(builder, self._accesses, cursor, lane)[self._inputs]

        def emit(limit: Any) -> Any:
            stepped = self._fold.absorb(block, *_load_all(emitter, places, limit))
            if limit and self._collapse:
                stepped = select(emitter.first_lanes(limit), stepped, block)
            return self._block.pack(builder, stepped)

        return emitter.whole_or_part(count, emit)

    def _include(self, builder: Any, state: Any, block: Any) -> Any:
        """The state, followed by a block."""
        later = self._fold.widen(self._block.unpack(builder, block))
        return self._state.pack(
            builder, self._fold.merge(self._state.unpack(builder, state), later)
        )

    def _finish(
        self, builder: Any, packed: Any, cursor: Any, lane: Any, count: Any, scan: bool = False
    ) -> Any:
        """Write the results at the cursor, and give the flags of their alerts."""
        emitter, state = self._per_slice(builder, packed)
        places = _places(builder, self._accesses, cursor, lane)

        def emit(limit: Any) -> Any:
            settings = () if scan else _load_all(emitter, places[self._settings], limit)
            exist = emitter.first_lanes(limit) if limit else np.True_
            results = self._fold.results(state, *settings)
            for result, (access, at, stride) in zip(results, places[self._outputs], strict=True):
                emitter.store(result, access, at, stride, exist)
            empty, suspect = (
                builder.select(emitter.any(alert & exist), WORD(flag), WORD(0))
                for alert, flag in zip(
                    self._fold.alerts(state, *settings), (EMPTY, SUSPECT), strict=True
                )
            )
            return builder.or_(empty, suspect)

        return emitter.whole_or_part(count, emit)

    def _per_slice(self, builder: Any, packed: Any) -> tuple[Vectors, State]:
        """The state with a lane per slice, and an emitter with that many."""
        emitter, state = Vectors(builder, self._lanes), self._state.unpack(builder, packed)
        while self._collapse and emitter.lanes > 1:
            whole, emitter = emitter, Vectors(builder, emitter.lanes // 2)
            halves = zip(*[whole.halves(field, emitter) for field in state], strict=True)
            state = self._fold.merge(*halves)
        return emitter, state

    def _undecided(self, builder: Any, packed: Any, count: Any) -> Any:
        """Whether reading on can still change a result."""
        emitter = Vectors(builder, self._lanes)
        decided = self._fold.decided(self._state.unpack(builder, packed))
        if decided is None:
            return cgutils.true_bit
        if self._collapse:
            return builder.not_(emitter.any(decided))
        return emitter.any(~decided & emitter.first_lanes(count))

    def _slots(self, builder: Any, address: Any) -> Any:
        """The lanes of each field of a state that is kept at `address`."""
        for dtype in self._state.fields:
            yield Access(dtype, 1), address, WORD(dtype.itemsize)
            address = builder.add(address, WORD(self._lanes * dtype.itemsize))

    def _save(self, builder: Any, address: Any, packed: Any) -> None:
        """Keep a state in the `state_size` bytes at `address`."""
        emitter, state = Vectors(builder, self._lanes), self._state.unpack(builder, packed)
        for field, slot in zip(state, self._slots(builder, address), strict=True):
            emitter.store(field, *slot)

    def _restore(self, builder: Any, address: Any) -> Any:
        """The state that `save` kept."""
        slots = self._slots(builder, address)
        return self._state.pack(builder, _load_all(Vectors(builder, self._lanes), slots, None))

    def _carried(self, builder: Any, cursor: Any, lane: Any, count: Any) -> Any:
        """The state with which a scan starts."""
        emitter = Vectors(builder, self._lanes)
        places = _places(builder, self._accesses, cursor, lane)[self._settings]
        return emitter.whole_or_part(
            count,
            lambda limit: self._state.pack(
                builder, _load_all(emitter, places, limit) or self._fold.identity()
            ),
        )


def formula_step(formula: Formula, accesses: Accesses, masked: bool, lanes: int) -> Any:
    """The intrinsic `(cursor, lane, count)` that writes `formula` of the inputs to the output.

    The operands are the inputs, a mask of the places to write if `masked`, and the output.
    """

    def step(builder: Any, cursor: Any, lane: Any, count: Any) -> Any:
        emitter = Vectors(builder, lanes)
        *inputs, (access, at, stride) = _places(builder, accesses, cursor, lane)

        def emit(limit: Any) -> Any:
            values = list(_load_all(emitter, inputs, limit))
            mask = emitter.first_lanes(limit) if limit else np.True_
            mask = mask & values.pop() if masked else mask
            emitter.store(formula(*values), access, at, stride, mask)
            return WORD(0)

        return emitter.whole_or_part(count, emit)

    return operation(types.int64, step)
