"""Formulas on GPU arrays of any layout."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core import formulas, layout
from numbaops._core.formulas import Formula, cast
from numbaops._core.layout import Layout, Loop
from numbaops._core.plans import planner
from numbaops._core.types import BackendArray, Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import cuda, factory
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.simt import operands
from numbaops._cuda.simt.operands import Accesses, Cursor, Described, Launch, Placed


def evaluate(
    formula: Formula,
    *values: Operand,
    where: BackendArray = None,
    out: BackendArray = None,
    order: str = "K",
) -> View:
    """`formula` of the broadcast `values`, into `out` if given, and only `where` a mask holds.

    A new result is laid out in NumPy's `order`.
    """
    inputs = values if where is None else (*values, where)
    if out is not None:
        inputs = tuple(_without_overlap(out, array) for array in inputs)
    described = tuple([operands.describe(array) for array in inputs])
    launch, result = _plan(
        formula, described, out and operands.describe(out), where is not None, order
    )
    if out is None:
        out = arrays.empty(result.shape, result.dtype, result.strides)
    launch(*inputs, out)
    return out


def copy(array: Operand, out: View | None = None, order: str = "K") -> View:
    """The values of `array` in new memory, or converted into `out`."""
    return evaluate(Formula(formulas.same, (out or array).dtype), array, out=out, order=order)


def _without_overlap(out: View, array: BackendArray) -> Operand:
    """`array`, or a copy if writing an element of `out` could change a different one of `array`."""
    if not arrays.overlap(array, out):
        return array
    places = [(x.address, x.shape, x.strides, x.dtype.itemsize) for x in (out, array)]
    return array if places[0] == places[1] else copy(array)


@planner
def _plan(
    formula: Formula,
    inputs: tuple[Described, ...],
    output: Described | None,
    masked: bool,
    order: str,
) -> tuple[Launch, Layout]:
    shape = output[0].shape if output else layout.broadcast_shapes(*[x.shape for x, _ in inputs])
    strides = [layout.broadcast_strides(array, len(shape)) for array, _ in inputs]
    if output is None:
        axes = layout.result_order(order, shape, *strides)
        dense = layout.dense_strides(shape, formula.result.itemsize, axes)
        output = Layout(shape, dense, formula.result), Placed(formula.result)
    strides.append(output[0].strides)
    placed = [place for _, place in (*inputs, output)]
    _check_units([formula.result, *[place.dtype for place in placed]])
    loops = layout.loops(shape, strides, (), layout.memory_order(shape, strides[-1]))
    loops = loops or [Loop(1, (0,) * len(placed), False)]

    width = operands.pack_width(loops[0], placed, ragged=len(loops) == 1)
    rounds = operands.packs_per_step(placed[:-1], width)
    packs, leftover = divmod(math.prod(shape), width)
    *reads, write = operands.accesses(placed, loops, width)
    kernel = _mapping(
        formula, (*operands.shifted(tuple(reads), loops, width), write), masked, width, rounds
    )
    arguments = loops[0].strides, operands.nest(loops, width), packs, leftover
    return Launch(kernel, -(-packs // rounds), arguments), output[0]


def _check_units(kinds: list[np.dtype]) -> None:
    units = {np.datetime_data(dtype) for dtype in kinds if dtype.kind in "mM"} - {("generic", 1)}
    if len(units) > 1:
        named = " and ".join(sorted({str(dtype) for dtype in kinds if dtype.kind in "mM"}))
        raise TypeError(f"no GPU kernel converts between {named}: give the arrays the same unit")


@factory
def _mapping(
    formula: Formula, accesses: Accesses, masked: bool, width: int, rounds: int
) -> Callable[..., None]:
    """The operands are the inputs, a mask of the places to write if `masked`, and the output."""
    inputs, output = accesses[:-1], accesses[-1]
    at_edges = operands.unshifted(inputs)
    margin = int(at_edges != inputs)

    def write(reads: Accesses, cursors: list[Cursor], lane: Cursor, count: int) -> None:
        # All loads come first: the output may be an input, so none could pass a store.
        packs = [operands.load_all(reads, cursor, lane, count) for cursor in cursors]
        for cursor, pack in zip(cursors, packs, strict=True):
            results = [cast(formula(*row[: len(row) - masked]), output.dtype) for row in pack]
            if masked:
                for k, (result, row) in enumerate(zip(results, pack, strict=True)):
                    instructions.store(cursor[-1] + lane[-1] * k, [result], guard=row[-1])
            else:
                operands.store(output, cursor[-1], lane[-1], results)

    def write_packs(
        reads: Accesses,
        count: int,
        origin: Cursor,
        lane: Cursor,
        loops: Any,
        first: Value,
        gap: Value,
    ) -> None:
        write(
            reads,
            [operands.seek(origin, loops, first + gap * k) for k in range(count)],
            lane,
            width,
        )

    @instructions.step
    def write_element(origin: Cursor, lane: Cursor, position: Value) -> None:
        write(at_edges, [operands.advance(origin, lane, position)], lane, 1)

    write_round = instructions.step(functools.partial(write_packs, inputs, rounds))
    write_pack = instructions.step(functools.partial(write_packs, at_edges, 1))

    @cuda.jit
    def mapping(origin: Cursor, lane: Cursor, loops: Any, packs: int, leftover: int) -> None:
        gap = cuda.blockDim.x
        pack = cuda.blockIdx.x * gap * rounds + cuda.threadIdx.x
        if pack < leftover:
            write_element(origin, lane, packs * width + pack)
        if margin <= pack and pack + gap * (rounds - 1) < packs - margin:
            write_round(origin, lane, loops, pack, gap)
        else:
            end = min(pack + gap * rounds, packs)
            while pack < end:
                write_pack(origin, lane, loops, pack, gap)
                pack += gap

    return mapping
