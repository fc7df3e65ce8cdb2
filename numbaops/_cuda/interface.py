"""The CUDA back end as a `Backend`, and all else that the layers above call in it."""

# ruff: noqa: F401

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core.op import Op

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
from numbaops._cuda.dense import listed
from numbaops._cuda.device.arrays import View, download
from numbaops._cuda.device.libraries import spec
from numbaops._cuda.elementwise.creation import empty_like
from numbaops._cuda.elementwise.evaluate import evaluate
from numbaops._cuda.factorize import factorize
from numbaops._cuda.gather import merged, pick, put
from numbaops._cuda.labels.lists import members_by_group
from numbaops._cuda.labels.reduce import results_by
from numbaops._cuda.library_ops import borrow, scatter, take
from numbaops._cuda.order.quantiles import quantiles
from numbaops._cuda.order.ranks import ranks
from numbaops._cuda.order.robust import robust
from numbaops._cuda.order.sorts import order_along, sort_along
from numbaops._cuda.order.take_along import take_along, unstack
from numbaops._cuda.reductions.reduce import plan as fold_plan
from numbaops._cuda.reductions.reduce import reduce, results
from numbaops._cuda.reshape import flip, place, reshape, transpose
from numbaops._cuda.run_op import apply, dense_range, key_and_export, replay, to_device, to_host
from numbaops._cuda.scans import accumulate, scan
from numbaops._cuda.sets import index_in, index_of, isin, locate, unique, unique_consecutive
from numbaops._cuda.sorting.radix import argsort, sort
from numbaops._cuda.windows.bounded_driver import bounded, leaf_size, window_bounds
from numbaops._cuda.windows.driver import tile_for, tiled
from numbaops._cuda.windows.order import bounded_order, moving_order, narrow


def kernel_of(op: Op, /) -> Callable[..., Any]:
    """The op's function for this back end."""
    return op.cuda


def is_synchronous() -> bool:
    """Kernels are queued on a stream."""
    return False


def batch_elements() -> int:
    """Larger batches mean fewer launches and more memory."""
    return 1 << 26


def send_indices(host: np.ndarray, /) -> View:
    """Integers of any shape on the device, as int64."""
    dense = np.array(host, np.int64, order="C")
    return listed(dense.ravel()).part(dense.shape, dense.strides)


def _no_shortcut(*arrays: object, **params: object) -> None:
    """The general kernels serve these cases too."""


accumulate_by = distinct_by = order_of_rows = _no_shortcut
pair_matrix = quantiles_by = _no_shortcut
