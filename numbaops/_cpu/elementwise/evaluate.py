"""Formulas on NumPy arrays of any layout."""

import math
from collections.abc import Callable

import numpy as np

from numbaops._core import layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout, Loop, Strides
from numbaops._core.plans import planner
from numbaops._cpu.simd import boxes, drivers
from numbaops._cpu.threads import pool


def evaluate(
    formula: Formula,
    *arrays: np.ndarray,
    where: np.ndarray | None = None,
    out: np.ndarray | None = None,
    order: str = "K",
) -> np.ndarray:
    """`formula` of the broadcast `arrays`, into `out` if given, and only `where` a mask holds.

    A new result is laid out in NumPy's `order`.
    """
    inputs = arrays if where is None else (*arrays, where)
    if out is not None:
        inputs = tuple(_without_overlap(out, array) for array in inputs)
    layouts = tuple([layout.of(array) for array in inputs])
    words, shape, strides = _plan(
        formula, layouts, out if out is None else layout.of(out), where is not None, order
    )
    if out is None:
        out = np.ndarray(shape, formula.result, strides=strides)
    pool.launcher()(words, *inputs, out)
    return out


def plan(formula: Formula, array: Layout, order: str) -> Callable[[np.ndarray], np.ndarray]:
    """`evaluate` for one array of this layout, with all the work that the layout decides done."""
    words, shape, strides = _plan(formula, (array,), None, False, order)
    launch, dtype = pool.launcher(), formula.result

    def run(values: np.ndarray) -> np.ndarray:
        out = np.ndarray(shape, dtype, None, 0, strides)
        launch(words, values, out)
        return out

    return run


def _without_overlap(out: np.ndarray, array: np.ndarray) -> np.ndarray:
    """`array`, or a copy if writing an element of `out` could change a different one of `array`."""
    if not np.may_share_memory(out, array):
        return array
    places = [(x.ctypes.data, x.shape, x.strides, x.itemsize) for x in (out, array)]
    return array if places[0] == places[1] else array.copy("K")


@planner
def _plan(
    formula: Formula, inputs: tuple[Layout, ...], output: Layout | None, masked: bool, order: str
) -> tuple[np.ndarray, tuple[int, ...], Strides]:
    if output is None:
        shape = layout.broadcast_shapes(*[array.shape for array in inputs])
        strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
        axes = layout.result_order(order, shape, *strides)
        dense = layout.dense_strides(shape, formula.result.itemsize, axes)
        output = Layout(shape, dense, formula.result)
    return job(formula, inputs, output, masked), output.shape, output.strides


def job(
    formula: Formula,
    inputs: tuple[Layout, ...],
    output: Layout,
    masked: bool,
    lanes: int = 0,
    cost: int = 1,
) -> np.ndarray:
    """The words that launch `formula`, in so many `lanes` if given. `cost` is the pool's."""
    shape = output.shape
    strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
    if inputs[0].dtype.kind in formula.blind:
        strides[0] = (0,) * len(shape)
    strides.append(output.strides)
    kinds = [array.dtype for array in (*inputs, output)]
    loops = layout.loops(shape, strides, (), layout.memory_order(shape, output.strides))
    loops = loops or [Loop(1, tuple(dtype.itemsize for dtype in kinds), False)]

    lane = min(range(len(loops)), key=lambda k: boxes.lane_cost(loops[k], kinds))
    accesses = tuple(map(boxes.access, kinds, loops[lane].strides))
    itemsize = max(dtype.itemsize for dtype in kinds)
    gathers = any(access.step is None for access in accesses) or accesses[-1].step != 1
    lanes = 16 if gathers else lanes or min(64, 256 // itemsize)
    extents = boxes.cut(loops, lane, itemsize, depth=1)
    chunks = math.prod(boxes.box_counts(loops, extents))
    header = pool.header(
        chunks, math.prod(shape), drivers.mapping, formula, accesses, masked, lanes, cost=cost
    )
    return np.array(header + boxes.table(loops, extents, lane), np.int64)
