"""Exact quantiles of a whole dask array, in two passes.

The first sketches the distribution, which brackets each wanted rank between two values. The second
counts what lies outside or on each bracket, and collects what is strictly inside. So ties are only
counted, and a task holds a few times `sqrt(quantiles * elements)` values besides its chunk.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.order.quantiles import Quantile
from numbaops._calls.reductions.min_count import check_picks
from numbaops._core import dtypes, formulas
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import missing
from numbaops._core.types import AnyArray
from numbaops._cpu import interface as cpu
from numbaops._dask.second_pass import repeated
from numbaops._dask.task_graph import FAN_IN, Graph, key_of

# More makes the sketches smaller and the brackets wider. This balances the memory of the two.
_COARSENESS = 8


class _Sketch(NamedTuple):
    """A quantile sketch: a sorted sample that includes the least and the greatest value."""

    values: np.ndarray
    # How many elements each value represents: itself, and some that are no greater.
    weights: np.ndarray
    # The most by which the weights can underestimate the number of elements below a value.
    slack: int
    blocks: int


class _Counts(NamedTuple):
    """What the second pass found in some blocks."""

    size: int
    present: int
    # For each bracket, how many values are below its start, up to it, below its end, and up to it.
    counts: np.ndarray
    inside: np.ndarray


def selected(op: Quantile, a: da.Array, **params: Any) -> da.Array:
    """The quantiles, as one block, of an array that is a single slice."""
    shape, dtype = op.infer(spec_of(a), None, **params)
    q, blocks = params["q"].ravel(), list(np.ndindex(a.numblocks))
    # Each level of the tree adds to the slack.
    levels = 1 + math.ceil(math.log(len(blocks), FAN_IN))
    grain = _COARSENESS / (max(q.size, 1) * levels * len(blocks))

    graph = Graph(op.name, [a], params)
    sketch = functools.partial(_sketch, grain)
    parts = [graph.add("sketch", sketch, key_of(a, block)) for block in blocks]
    sketches = graph.merged(functools.partial(_compressed, grain), parts)
    key = graph.add("bracket", functools.partial(_brackets, params["method"], q), *sketches)
    brackets = graph.array("brackets", {(0, 0): key}, ((2,), (q.size,)), _comparable(a.dtype))

    again = repeated(a, after=brackets)
    graph, bounds = Graph(op.name, [again, brackets], params), key_of(brackets, (0, 0))
    parts = [
        graph.add("count", _count_in_brackets, key_of(again, block), bounds) for block in blocks
    ]
    finish = functools.partial(_finish, op, params, a.dtype, shape)
    key = graph.add("finish", finish, bounds, *graph.merged(_merged_counts, parts))
    return graph.array("result", {(0,) * len(shape): key}, tuple((n,) for n in shape), dtype)


def _comparable(dtype: np.dtype) -> np.dtype:
    """NumPy can't search among bfloat16."""
    return dtypes.FLOAT32 if dtypes.is_bfloat16(dtype) else dtypes.native(dtype)


def _present(block: np.ndarray) -> np.ndarray:
    values = block.astype(_comparable(block.dtype), copy=False).ravel()
    return values[values == values]


def _sample_ranks(count: int, grain: float) -> tuple[np.ndarray, int]:
    """Evenly spaced ranks from 1 to `count`, and the most that lie between two of them.

    The spacing doesn't depend on the sizes of other chunks. Its sum over one level of the tree is
    greatest when all chunks are equal, which bounds the error.
    """
    gap = int(math.sqrt(count * grain))
    return np.minimum(np.arange(1, count + gap + 1, gap + 1), count), gap


def _sketch(grain: float, block: np.ndarray) -> _Sketch:
    values = cpu.sort_along(_present(block), 0)
    marks, gap = _sample_ranks(values.size, grain)
    return _Sketch(values[marks - 1], np.diff(marks, prepend=0), gap, 1)


def _joined(sketches: Sequence[_Sketch]) -> _Sketch:
    values, weights, slacks, blocks = zip(*sketches, strict=True)
    order = cpu.order_along(joined := np.concatenate(values), 0)
    return _Sketch(joined[order], np.concatenate(weights)[order], sum(slacks), sum(blocks))


def _compressed(grain: float, *sketches: _Sketch) -> _Sketch:
    values, weights, slack, blocks = _joined(sketches)
    marks, gap = _sample_ranks(int(weights.sum()), grain * blocks)
    ends = weights.cumsum()
    kept = ends.searchsorted(marks)
    kept = kept[np.diff(kept, prepend=-1) > 0]
    return _Sketch(values[kept], np.diff(ends[kept], prepend=0), slack + gap, blocks)


def _located(method: Method, count: int, q: np.ndarray) -> tuple[np.ndarray, ...]:
    return method.locate(np.full(q.shape, float(count)), q)


def _brackets(method: Method, q: np.ndarray, *sketches: _Sketch) -> np.ndarray:
    """For each `q`, a value no greater than its lower one, and one no less than its upper one."""
    values, weights, slack, _ = _joined(sketches)
    if not values.size:
        return np.zeros((2, q.size), values.dtype)
    ends = weights.cumsum()
    lower, upper, _ = _located(method, ends[-1], q)
    return values[ends.searchsorted([lower + 1 - slack, upper + 1])]


def _count_in_brackets(block: np.ndarray, brackets: np.ndarray) -> _Counts:
    values = _present(block)
    # Only what lies within the outermost bounds is worth sorting.
    is_below = values < brackets.min()
    near = cpu.sort_along(values[~is_below & (values <= brackets.max())], 0)
    places = np.array([near.searchsorted(x, side) for x in brackets for side in ("left", "right")])
    is_inside = np.zeros(near.size, bool)
    for start, stop in places[1:3].T.tolist():
        is_inside[start:stop] = True
    return _Counts(block.size, values.size, places + is_below.sum(), near[is_inside])


def _merged_counts(*parts: _Counts) -> _Counts:
    sizes, presents, counts, insides = zip(*parts, strict=True)
    return _Counts(sum(sizes), sum(presents), np.sum(counts, axis=0), np.concatenate(insides))


def _finish(
    op: Quantile,
    params: dict[str, Any],
    source: np.dtype,
    shape: Any,
    brackets: np.ndarray,
    *parts: _Counts,
) -> AnyArray:
    size, present, (before, to_start, to_end, through), inside = _merged_counts(*parts)
    if present < max(params.get("min_count", 0), 1) or (present < size and not op.skip_nan):
        # A single NaN, or an empty array, gives the same result and the same warning.
        has_gaps = size and "min_count" not in params
        stand_in = np.full(1, missing(source)) if has_gaps else np.empty(0, source)
        return np.reshape(op.cpu(stand_in, None, **params | {"axis": (0,)}), shape)[()]
    method, dtype = params["method"], params["dtype"]
    lower, upper, share = _located(method, present, params["q"].ravel())
    if (lower < before).any() or (upper >= through).any():
        raise RuntimeError(
            f"{op.name} computes each chunk twice, and they differed: persist() the array first"
        )
    # The extra value keeps `take` valid when nothing lies inside the brackets.
    (start, end), inside = brackets, np.append(cpu.sort_along(inside, 0), brackets.max())
    first = inside[:-1].searchsorted(start, "right")

    def value_at(rank: np.ndarray) -> np.ndarray:
        found = inside.take(first + rank - to_start, mode="clip")
        found = np.where(rank < to_start, start, np.where(rank < to_end, found, end))
        # As in memory, a zero has no sign.
        return found + 0 if dtypes.is_inexact(source) else found

    # NumPy would round twice on the way to bfloat16.
    wide = dtypes.FLOAT64 if dtypes.is_bfloat16(dtype) else dtype
    with np.errstate(all="ignore"):
        result = method.between(value_at(lower), value_at(upper), share, wide)
    if "min_count" in params:
        check_picks(cpu, result, source, method)
    if wide != dtype:
        result = cpu.evaluate(Formula(formulas.same, dtype), result)
    return result.reshape(shape)[()]
