"""What the reductions of two arrays do around their reducers. NumPy has no twins of these.

Their arrays are `(a, None, b, weights)`, so that the first three are where a `Reduction` has them.
"""

from typing import Any

import numpy as np

from numbaops._calls.common import arguments
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.common.functions import Request
from numbaops._calls.intake import values_of
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, broadcast_with
from numbaops._calls.reductions.weights import aligned, paired, widened
from numbaops._core import dtypes, layout
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op, Shape, Spec
from numbaops._core.types import AnyArray, Argument


class PairReduction(Reduction):
    """A reduction of two arrays. `result` is the named tuple of any several results."""

    def __init__(self, name: str, *how: Any, result: Any = None, **options: Argument) -> None:
        super().__init__(np.sum, *how, **options)
        self.name, self.result = name, result
        self.differentiable = len(result._fields) - 1 if result else 1

    def accept(  # type: ignore[override]
        self,
        a: AnyArray,
        b: AnyArray,
        axis: Argument = None,
        keepdims: Argument = False,
        weights: AnyArray = None,
        **options: Argument,
    ) -> Request:
        first, second, *_ = self.defaults
        a, b = values_of(first, a), values_of(second, b)
        a, b = paired((first, second), a, b, axis)
        shape, kinds = self.joint_shape(a, b), [spec_of(x).dtype for x in (a, b)]
        if any(dtype.kind == "c" for dtype in kinds):
            raise TypeError(f"{self.name} takes real numbers or times, not complex numbers")
        axes = arguments.axes_of(self.reference, axis, len(shape))
        if weights is not None:
            weights = aligned("weights", values_of("weights", weights), shape, axis)
        dtype = self.result_dtype(kinds, None if weights is None else spec_of(weights).dtype)
        keepdims = keepdims is not NO_VALUE and bool(keepdims)
        params = {"axis": axes, "keepdims": keepdims, "dtype": dtype, **options}
        return Request((a, None, b, weights), params, None, weights is None)

    def result_dtype(self, sources: list[np.dtype], weights: np.dtype | None = None) -> np.dtype:
        """The dtype of the statistic. Times count as int64, and integers give float64."""
        dtype = dtypes.promote(*[dtypes.INT64 if x.kind in "mM" else x for x in sources])
        dtype = dtype if weights is None else widened(dtype, weights)
        return dtypes.native(dtype) if dtypes.is_inexact(dtype) else dtypes.FLOAT64

    def joint_shape(self, a: AnyArray, b: AnyArray) -> Shape:
        """The shape to which the two arrays broadcast."""
        (first, second, *_), shapes = self.defaults, (spec_of(a).shape, spec_of(b).shape)
        try:
            return layout.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"{first} of shape {shapes[0]} and {second} of shape {shapes[1]} could not be "
                "broadcast together. Give a coordinate's axis as axis=, or give it a length of 1 "
                "on the axes after its own, as in time[:, None, None]"
            ) from None

    def leader(self, a: AnyArray, second: AnyArray) -> AnyArray:
        return broadcast_with(a, second)

    def default_task(self, source: np.dtype) -> Task:
        spec = Spec((), source)
        return self.task(spec, None, spec, axis=(), keepdims=False, dtype=dtypes.FLOAT64)

    def deliver(self, result: AnyArray) -> AnyArray:
        return self.result(*result) if type(result) is tuple else result


def with_second_array(
    op: Op, a: AnyArray, options: dict[str, Argument], axis: Argument
) -> tuple[AnyArray, Spec]:
    """`a`, and its spec once broadcast against any second array among `op`'s options."""
    if not isinstance(op, PairReduction):
        return a, spec_of(a)
    first, name, *_ = op.defaults
    if name not in options:
        raise TypeError(f"{op.name} needs its second array, as {name}=")
    a, options[name] = paired((first, name), a, values_of(name, options[name]), axis)
    return a, Spec(op.joint_shape(a, options[name]), spec_of(a).dtype)
