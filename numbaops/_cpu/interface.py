"""The CPU back end as a `Backend`, and its kernels that have twins of the same names for CUDA."""

from typing import Any

import numpy as np
from numpy import empty_like as _numpy_empty_like
from numpy import flip

from numbaops._cpu.bins.histogram import (
    bin_codes,
    bin_counts,
    bin_values,
    code_counts,
    code_span,
    extremes,
)
from numbaops._cpu.bins.searchsorted import search
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.elementwise.evaluate import plan as formula_plan
from numbaops._cpu.factorize.factors import factorize
from numbaops._cpu.factorize.lexsort import order_of_rows
from numbaops._cpu.labels.group_index import dense_range, line_up
from numbaops._cpu.labels.nunique import distinct_by
from numbaops._cpu.labels.quantiles import quantiles_by
from numbaops._cpu.labels.reduce import results_by
from numbaops._cpu.order.quantiles import quantiles
from numbaops._cpu.order.ranks import ranks
from numbaops._cpu.order.robust.dispatch import robust
from numbaops._cpu.order.sorts import order_along, sort_along
from numbaops._cpu.order.take_along import take_along, unstack
from numbaops._cpu.reductions.reduce import plan as fold_plan
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.scans import accumulate
from numbaops._cpu.scans import plan as scan_plan
from numbaops._cpu.sets.index_in import index_in, index_of, locate
from numbaops._cpu.sets.isin import isin
from numbaops._cpu.sets.unique import unique, unique_consecutive, unique_plan
from numbaops._cpu.sorting.stable import argsort, sort
from numbaops._cpu.windows.driver import tile_for, tiled
from numbaops._cpu.windows.order import moving_order

__all__ = [
    "accumulate",
    "argsort",
    "bin_codes",
    "bin_counts",
    "bin_values",
    "code_counts",
    "code_span",
    "dense_range",
    "distinct_by",
    "empty_like",
    "evaluate",
    "extremes",
    "factorize",
    "fetch",
    "flip",
    "fold_plan",
    "formula_plan",
    "index_in",
    "index_of",
    "isin",
    "line_up",
    "locate",
    "moving_order",
    "order_along",
    "order_of_rows",
    "quantiles",
    "quantiles_by",
    "ranks",
    "reshape",
    "results",
    "results_by",
    "robust",
    "scan_plan",
    "search",
    "send",
    "sort",
    "sort_along",
    "take_along",
    "tile_for",
    "tiled",
    "unique",
    "unique_consecutive",
    "unique_plan",
    "unstack",
]


def fetch(array: np.ndarray, /) -> np.ndarray:
    """The array, which is on the host already."""
    return array


send = fetch


def reshape(array: np.ndarray, shape: tuple[int, ...], /) -> np.ndarray:
    """The elements, in C order, in another shape."""
    return array.reshape(shape)


def empty_like(prototype: Any, /, *, dtype: np.dtype, order: Any, shape: Any) -> np.ndarray:
    """An uninitialised array. NumPy allocates it, and asks for huge pages."""
    return _numpy_empty_like(prototype, dtype, order, shape=shape)
