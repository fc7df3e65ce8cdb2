"""Order statistics of moving windows: the choice of a method."""

import numpy as np

from numbaops._core import layout
from numbaops._core.windows import Order, Span
from numbaops._cpu.windows import order_long, order_short


def moving_order(
    array: np.ndarray, order: Order, *, axis: int, span: Span, q: float, min_count: int
) -> np.ndarray:
    """`order` of the values in each window."""
    if not order_short.takes(array.dtype, span.size):
        return order_long.run(array, order, axis, span, (q, min_count))
    out = np.empty_like(array, order.result)
    order_short.plan(order, layout.of(array), layout.of(out), axis, span)(
        (q, min_count), array, out
    )
    return out
