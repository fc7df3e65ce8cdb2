"""The CPU back end as a `Backend`, and all else that the layers above call in it.

A kernel's module is imported when its name is first used.
"""

# ruff: noqa: F401

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import empty_like as _numpy_empty_like
from numpy import flip
from numpy import take_along_axis as take_along

from numbaops._core.imports import on_first_use
from numbaops._core.op import Op
from numbaops._core.types import Argument

if TYPE_CHECKING:
    from numbaops._cpu.bins.histogram import (
        bin_codes,
        bin_counts,
        bin_values,
        code_counts,
        code_span,
        extremes,
    )
    from numbaops._cpu.bins.searchsorted import search
    from numbaops._cpu.compile.background import suggest
    from numbaops._cpu.compile.jit import NotCompiled, has_alternative
    from numbaops._cpu.elementwise.evaluate import evaluate
    from numbaops._cpu.elementwise.evaluate import plan as formula_plan
    from numbaops._cpu.elementwise.ufunc_api import elementwise as elementwise_ufunc
    from numbaops._cpu.elementwise.ufunc_api import generalised as generalised_ufunc
    from numbaops._cpu.factorize.factors import factorize
    from numbaops._cpu.factorize.lexsort import order_of_rows
    from numbaops._cpu.factorize.text import factorize_strings
    from numbaops._cpu.fusion.elementwise import plan as fused_plan
    from numbaops._cpu.fusion.emit import environment_maker
    from numbaops._cpu.fusion.emit import supported as fused_instruction
    from numbaops._cpu.fusion.folds import accumulate as fused_accumulate
    from numbaops._cpu.fusion.folds import can_group as can_fuse_by
    from numbaops._cpu.fusion.folds import reduce_plan as fused_fold_plan
    from numbaops._cpu.fusion.folds import results_by as fused_results_by
    from numbaops._cpu.indexing.integers import get_indexed, take_indexed
    from numbaops._cpu.indexing.masks import argwhere, flatnonzero, get_masked, nonzero, set_masked
    from numbaops._cpu.labels.group_index import dense_range, likely_range, members_by_group
    from numbaops._cpu.labels.nunique import distinct_by
    from numbaops._cpu.labels.quantiles import quantiles_by
    from numbaops._cpu.labels.reduce import plan_by, results_by
    from numbaops._cpu.labels.scan import accumulate_by
    from numbaops._cpu.order.njit import whole_array as njit_quantile
    from numbaops._cpu.order.quantiles import quantiles
    from numbaops._cpu.order.ranks import ranks
    from numbaops._cpu.order.robust.dispatch import robust
    from numbaops._cpu.order.sorts import order_along, sort_along
    from numbaops._cpu.pair_matrix import pair_matrix
    from numbaops._cpu.pointers.arrow_strings import joined as joined_strings
    from numbaops._cpu.pointers.gather import take
    from numbaops._cpu.reductions.njit import whole_array as njit_reduction
    from numbaops._cpu.reductions.reduce import plan as fold_plan
    from numbaops._cpu.reductions.reduce import reduce, results
    from numbaops._cpu.scans import accumulate
    from numbaops._cpu.scans import in_one_piece as scan_in_one_piece
    from numbaops._cpu.scans import plan as scan_plan
    from numbaops._cpu.sets.index_in import index_in, index_of, locate, match_strings
    from numbaops._cpu.sets.isin import isin
    from numbaops._cpu.sets.isin import look_up as isin_look_up
    from numbaops._cpu.sets.isin import tabulate as isin_table
    from numbaops._cpu.sets.unique import unique, unique_consecutive, unique_plan
    from numbaops._cpu.sorting.stable import argsort, sort
    from numbaops._cpu.sorting.zero_nan_bits import plan as zero_nan_plan
    from numbaops._cpu.threads.pool import width as threads_at_once
    from numbaops._cpu.threads.python_tasks import run_tasks
    from numbaops._cpu.windows.bounded_driver import bounded, leaf_size
    from numbaops._cpu.windows.bounds import window_bounds
    from numbaops._cpu.windows.driver import plan_tiled, tile_for, tiled
    from numbaops._cpu.windows.order import bounded_order, moving_order, narrow, pick
else:
    __getattr__ = on_first_use()


def kernel_of(op: Op, /) -> Callable[..., Any]:
    """The op's function for this back end."""
    return op.cpu


def is_synchronous() -> bool:
    """A kernel has finished when its call returns."""
    return True


def batch_elements() -> int:
    """Larger batches mean fewer calls and more memory."""
    return 1 << 21


def fetch(array: np.ndarray, /) -> np.ndarray:
    """The array, which is on the host already."""
    return array


send = send_indices = fetch


def reshape(array: np.ndarray, shape: tuple[int, ...], /) -> np.ndarray:
    """The elements, in C order, in another shape."""
    return array.reshape(shape)


def unstack(array: np.ndarray, /) -> list[np.ndarray]:
    """A view of each item along the first axis."""
    return [array[k, ...] for k in range(len(array))]


def empty_like(
    prototype: Argument, /, *, dtype: np.dtype, order: Argument, shape: Argument
) -> np.ndarray:
    """An uninitialised array. NumPy allocates it, and asks for huge pages."""
    return _numpy_empty_like(prototype, dtype, order, shape=shape)
