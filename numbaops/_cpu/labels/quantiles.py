"""Quantiles by label in one slice: its keys are partitioned by group, and then selected."""

import numpy as np

from numbaops._core import dtypes
from numbaops._core.group_codes import Coded
from numbaops._core.quantiles import Method
from numbaops._cpu.labels import group_index
from numbaops._cpu.order.interpolate import Quantile
from numbaops._cpu.order.select import per_slice
from numbaops._cpu.pointers.key_source import Source


def quantiles_by(
    values: np.ndarray,
    q: np.ndarray,
    coded: Coded,
    *,
    method: Method,
    skip_nan: bool,
    dtype: np.dtype,
) -> tuple[int, np.ndarray]:
    """The flags, and a row of the groups' quantiles for each `q`. The values are real.

    A group without members is flagged `EMPTY`, and gives NaN if `dtype` has one.
    """
    quantile = Quantile(method, dtypes.native(values.dtype), dtype, skip_nan)
    table = np.empty((q.size, coded.count), dtype)
    if not table.size:
        return 0, table
    keys, edges = group_index.sort_by_group(coded, Source(values))
    q = np.ascontiguousarray(q, np.float64)
    return per_slice.of_segments(quantile, keys, edges, q, table), table
