"""The table that gives the dask rule for each op."""

import math
from collections.abc import Callable

import dask.array as da

from numbaops._calls.bins import edges
from numbaops._calls.bins.histograms import Bincount, Histogram, JointHistogram
from numbaops._calls.bins.search import Digitize, SearchSorted
from numbaops._calls.elementwise.creation import EmptyLike, FullLike
from numbaops._calls.elementwise.predicates import Predicate
from numbaops._calls.labels import broadcast, factorization, reduce
from numbaops._calls.order.quantiles import Median, Quantile
from numbaops._calls.order.robust import Clipped, ClippedSummary, MedianDeviation
from numbaops._calls.order.sorting import Partitioning, Ranking, Sorting
from numbaops._calls.reductions import weights
from numbaops._calls.reductions.matrices import PairMatrix
from numbaops._calls.reductions.pairs import PairReduction
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.scans import Scan
from numbaops._calls.sets.index_in import IndexIn
from numbaops._calls.sets.unique import IsIn, Unique
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._calls.windows.scans import Exponential, Filling, Interpolation
from numbaops._core.dispatch import handler_of
from numbaops._core.op import Op
from numbaops._core.types import AnyArray, Params
from numbaops._dask import bins, elementwise, labels, reductions, scans, sets, windows
from numbaops._dask.chunk_checks import as_declared
from numbaops._dask.order import per_slice

# The key is an op or its class. A rule takes the op, followed by its arrays and parameters.
_RULES: dict[Op | type[Op], Callable[..., AnyArray]] = {
    Reduction: reductions.reduced,
    PairReduction: reductions.reduced,
    PairMatrix: reductions.pair_matrix,
    Scan: scans.scanned,
    WindowFold: windows.moving,
    WindowOrder: windows.moving,
    Exponential: windows.scanned,
    Filling: windows.scanned,
    Interpolation: windows.scanned,
    Median: per_slice.quantiles,
    Quantile: per_slice.quantiles,
    Sorting: per_slice.ordered,
    Partitioning: per_slice.ordered,
    Ranking: per_slice.ordered,
    MedianDeviation: per_slice.summarised,
    ClippedSummary: per_slice.summarised,
    Clipped: per_slice.clipped,
    SearchSorted: bins.searched,
    Digitize: bins.digitized,
    Bincount: bins.counted,
    Histogram: bins.histogram,
    JointHistogram: bins.histogram,
    edges.SPACED: bins.spaced,
    factorization.ENCODE: labels.encoded,
    reduce.GroupedFold: labels.reduced,
    reduce.GroupedQuantile: labels.gathered,
    reduce.GroupedDistinct: labels.gathered,
    broadcast.GroupedScan: labels.gathered,
    broadcast.Expansion: labels.expanded,
    Predicate: elementwise.tested,
    EmptyLike: elementwise.created,
    FullLike: elementwise.created,
    Unique: lambda op, *arrays, **params: sets.unique(*arrays, **params),
    IsIn: lambda op, *arrays, **params: sets.isin(*arrays, **params),
    IndexIn: sets.joined,
    weights.ARRANGE: lambda op, *arrays, **params: weights.arrange(*arrays, **params),
}


def apply(op: Op, arrays: tuple[AnyArray, ...], params: Params) -> AnyArray:
    """The lazy result of `op`."""
    for array in arrays:
        if not isinstance(array, da.Array) and handler_of(array):
            raise TypeError(f"{op.name} can't combine a dask array with a {type(array).__name__}")
    if not (rule := _RULES.get(op) or _RULES.get(type(op))):
        raise TypeError(f"{op.name} doesn't take dask arrays: call compute() first")
    return rule(op, *map(_checked, arrays), **params)


def _checked(array: AnyArray) -> AnyArray:
    """An operand with its chunks checked. Joining chunks first would hide a wrong dtype."""
    if not isinstance(array, da.Array):
        return array
    if array.size != 0 or math.prod(array.numblocks) == 1:
        return as_declared(array)
    # An empty array gets one chunk along its empty axes. dask can't rechunk it to that.
    chunks = [cuts if any(cuts) else (0,) for cuts in array.chunks]
    return da.empty(array.shape, dtype=array.dtype, chunks=tuple(chunks))
