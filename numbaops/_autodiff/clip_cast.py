"""`clip`, `nan_to_num` and `astype` for tensors and graph symbols."""

import numpy as np
from numpy.typing import DTypeLike

from numbaops._autodiff.arithmetic import array_of, elementwise, maximum, minimum, where
from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.backends import cuda
from numbaops._core import dtypes, formulas
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray
from numbaops._gradients import backward

ASTYPE = Op(
    "astype",
    lambda a, *, dtype: Spec(a.shape, dtype),
    lambda a, *, dtype: a.astype(dtype),
    lambda a, *, dtype: cuda.evaluate(Formula(formulas.same, dtype), a),
    (lambda step: step.upstream,),
    is_elementwise=True,
)


def dtype_of(dtype: DTypeLike) -> np.dtype:
    """`np.dtype` in the machine's byte order, which also knows the name "bfloat16"."""
    is_named = isinstance(dtype, str) and dtype == "bfloat16"
    return dtypes.bfloat16() if is_named else dtypes.native(np.dtype(dtype))


def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True) -> AnyArray:
    """The elements as `dtype`. Integers and booleans are constants. `copy` has no effect."""
    if not dtypes.has_kernel(kind := dtype_of(dtype)):
        raise TypeError(f"tensors and graph symbols don't take dtype {kind}")
    return backward.call(ASTYPE, array_of(x), dtype=kind)


def clip(
    a: ArrayLike,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
    *,
    min: ArrayLike = None,
    max: ArrayLike = None,
) -> AnyArray:
    """`minimum(maximum(a, a_min), a_max)`, as `numpy.clip` gives it. A bound may be None.

    `min` and `max` are NumPy's other names for the bounds.
    """
    if any(x is not None for x in (a_min, a_max)) and any(x is not None for x in (min, max)):
        raise ValueError("clip takes a_min and a_max, or min and max, but not both")
    a = array_of(a)
    for limit, bound in ((maximum, a_min), (maximum, min), (minimum, a_max), (minimum, max)):
        a = a if bound is None else limit(a, bound)
    return a


def nan_to_num(
    x: ArrayLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> AnyArray:
    """Real `x` with numbers in place of NaN and the infinities, as `numpy.nan_to_num` gives it.

    By default an infinity becomes the nearest finite number. What is replaced gets no gradient.
    """
    import ml_dtypes

    dtype = spec_of(x := array_of(x)).dtype
    if dtype.kind == "c":
        raise TypeError(f"nan_to_num of tensors and graph symbols needs real numbers, not {dtype}")
    if not dtypes.is_inexact(dtype):
        return x
    largest = float(ml_dtypes.finfo(dtypes.native(dtype)).max)
    result = where(elementwise(np.not_equal, x, x), float(nan), x)
    for infinity, given, default in ((np.inf, posinf, largest), (-np.inf, neginf, -largest)):
        number = default if given is None else float(given)
        result = where(elementwise(np.equal, x, infinity), number, result)
    return result
