"""Which way each kind of op takes over a dask array."""

import math
from collections.abc import Callable
from typing import Any

import dask.array as da

from numbaops._calls import edges, weighting
from numbaops._calls.creating import Blank, Filled
from numbaops._calls.histograms import Counting, Histogram, JointHistogram
from numbaops._calls.joining import Joining
from numbaops._calls.labels import encoding, reducing, spreading
from numbaops._calls.pairs import PairReduction
from numbaops._calls.predicate import Predicate
from numbaops._calls.quantiles import Median, Quantile
from numbaops._calls.reduction import Reduction
from numbaops._calls.robust import Clipped, ClippedSummary, Deviation
from numbaops._calls.scanning import Scan
from numbaops._calls.searching import Digitizing, Searching
from numbaops._calls.sets import Distinct, Membership
from numbaops._calls.sorting import Partitioning, Ranking, Sorting
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._calls.windows.running import Exponential, Filling, Interpolation
from numbaops._core.dispatch import handler_of
from numbaops._core.op import Op
from numbaops._dask import bins, blockwise, folds, labels, order, scans, sets, windows
from numbaops._dask.chunks import as_declared

# By op, or by its kind. Each rule takes the op, and then its arrays and parameters.
_RULES: dict[Any, Callable[..., Any]] = {
    Reduction: folds.reduced,
    PairReduction: folds.reduced,
    Scan: scans.scanned,
    WindowFold: windows.moved,
    WindowOrder: windows.moved,
    Exponential: windows.scanned,
    Filling: windows.scanned,
    Interpolation: windows.scanned,
    Median: order.quantiles,
    Quantile: order.quantiles,
    Sorting: order.ordered,
    Partitioning: order.ordered,
    Ranking: order.ordered,
    Deviation: order.summarised,
    ClippedSummary: order.summarised,
    Clipped: order.clipped,
    Searching: bins.searched,
    Digitizing: bins.digitized,
    Counting: bins.counted,
    Histogram: bins.histogram,
    JointHistogram: bins.histogram,
    edges.SPACED: bins.spaced,
    encoding.ENCODE: labels.encoded,
    reducing.GroupedFold: labels.reduced,
    reducing.GroupedQuantile: labels.gathered,
    reducing.GroupedDistinct: labels.gathered,
    spreading.GroupedScan: labels.gathered,
    spreading.Expansion: labels.expanded,
    Predicate: blockwise.tested,
    Blank: blockwise.created,
    Filled: blockwise.created,
    Distinct: lambda op, *arrays, **params: sets.unique(*arrays, **params),
    Membership: lambda op, *arrays, **params: sets.isin(*arrays, **params),
    Joining: sets.joined,
    weighting.ARRANGE: lambda op, *arrays, **params: weighting.arrange(*arrays, **params),
}


def apply(op: Op, arrays: tuple[Any, ...], params: dict[str, Any]) -> Any:
    """The lazy result of `op`."""
    for array in arrays:
        if not isinstance(array, da.Array) and handler_of(array):
            raise TypeError(f"{op.name} can't combine a dask array with a {type(array).__name__}")
    if not (rule := _RULES.get(op) or _RULES.get(type(op))):
        raise TypeError(f"{op.name} doesn't take dask arrays: call compute() first")
    return rule(op, *map(_tidy, arrays), **params)


def _tidy(array: Any) -> Any:
    """An operand as the rules expect it. Chunks are checked first, since joining hides faults."""
    if not isinstance(array, da.Array):
        return array
    if array.size != 0 or math.prod(array.numblocks) == 1:
        return as_declared(array)
    # An empty array gets one chunk along its empty axes. dask can't rechunk it to that.
    chunks = [cuts if any(cuts) else (0,) for cuts in array.chunks]
    return da.empty(array.shape, dtype=array.dtype, chunks=tuple(chunks))
