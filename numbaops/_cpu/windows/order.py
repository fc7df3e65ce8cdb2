"""Quantiles and ranks of moving windows. This module chooses between the two methods."""

import numpy as np

from numbaops._core import layout
from numbaops._core.windows import OrderStatistic, Span
from numbaops._cpu.windows import order_long, order_short


def moving_order(
    array: np.ndarray, order: OrderStatistic, *, axis: int, span: Span, q: float, min_count: int
) -> np.ndarray:
    """`order` of the values in each window."""
    if not order_short.takes(array.dtype, span.size):
        return order_long.run(array, order, axis, span, (q, min_count))
    out = np.empty_like(array, order.result)
    run = order_short.plan(order, layout.of(array), layout.of(out), axis, span)
    run((q, min_count), array, out)
    return out
