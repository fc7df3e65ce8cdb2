"""The CUDA back end as a `Backend`, and all else that the layers above call in it."""

# This comes first, since it says what is missing where the others would merely fail.
from numbaops._cuda.device.driver import device_names, require_gpu

# isort: split
from numbaops._cuda.bins import (
    bin_codes,
    bin_counts,
    bin_values,
    code_counts,
    code_span,
    extremes,
    fetch,
    search,
    send,
)
from numbaops._cuda.calls import apply, replay, survey, to_device, to_host
from numbaops._cuda.columns import listed
from numbaops._cuda.device.arrays import download
from numbaops._cuda.device.libraries import spec
from numbaops._cuda.elementwise.creation import empty_like
from numbaops._cuda.elementwise.evaluate import evaluate
from numbaops._cuda.factorize import factorize
from numbaops._cuda.gather import merged, pick, put
from numbaops._cuda.labels import line_up, results_by
from numbaops._cuda.library_ops import borrow, scatter, take
from numbaops._cuda.order.quantiles import quantiles
from numbaops._cuda.order.ranks import ranks
from numbaops._cuda.order.robust import robust
from numbaops._cuda.order.sorts import order_along, sort_along
from numbaops._cuda.order.take_along import take_along, unstack
from numbaops._cuda.reductions.reduce import plan as fold_plan
from numbaops._cuda.reductions.reduce import reduce, results
from numbaops._cuda.reshape import flip, place, reshape, suffix_sums, transpose
from numbaops._cuda.scans import accumulate, scan
from numbaops._cuda.sets import index_in, index_of, isin, locate, unique, unique_consecutive
from numbaops._cuda.sorting.radix import argsort, sort
from numbaops._cuda.windows.driver import tile_for, tiled
from numbaops._cuda.windows.order import moving_order

__all__ = [
    "accumulate",
    "apply",
    "argsort",
    "bin_codes",
    "bin_counts",
    "bin_values",
    "borrow",
    "code_counts",
    "code_span",
    "device_names",
    "download",
    "empty_like",
    "evaluate",
    "extremes",
    "factorize",
    "fetch",
    "flip",
    "fold_plan",
    "index_in",
    "index_of",
    "isin",
    "line_up",
    "listed",
    "locate",
    "merged",
    "moving_order",
    "order_along",
    "pick",
    "place",
    "put",
    "quantiles",
    "ranks",
    "reduce",
    "replay",
    "require_gpu",
    "reshape",
    "results",
    "results_by",
    "robust",
    "scan",
    "scatter",
    "search",
    "send",
    "sort",
    "sort_along",
    "spec",
    "suffix_sums",
    "survey",
    "take",
    "take_along",
    "tile_for",
    "tiled",
    "to_device",
    "to_host",
    "transpose",
    "unique",
    "unique_consecutive",
    "unstack",
]
