"""New arrays like another. The parameters are `dtype`, `order` and `shape`, which may be None."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import empty_like as _numpy_empty_like
from numpy import full_like as _numpy_full_like
from numpy import ones_like as _numpy_ones_like
from numpy import zeros_like as _numpy_zeros_like
from numpy.typing import DTypeLike

from numbaops._calls import arguments
from numbaops._calls.arguments import ArrayLike
from numbaops._calls.backends import cuda
from numbaops._calls.devices import is_on_gpu
from numbaops._core import dtypes, formulas
from numbaops._core.dispatch import (
    NoKernel,
    apply,
    fallback,
    handler_of,
    operand,
    require_kernel,
    spec_of,
)
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Spec
from numbaops._cpu.folds import elementwise

ShapeLike = int | Sequence[int] | None


def _infer(
    prototype: Spec, fill: Spec | None = None, *, dtype: np.dtype, order: str, shape: Any
) -> Spec:
    result = Spec(prototype.shape if shape is None else shape, dtype)
    if fill is not None:
        arguments.check_broadcast("fill_value", fill.shape, result.shape)
    return result


def _filler(allocate: Callable[..., Any], evaluate: Callable[..., Any]) -> Callable[..., Any]:
    def full_like(prototype: Any, fill: Any, **params: Any) -> Any:
        dtype = _infer(prototype, fill, **params).dtype
        return evaluate(
            Formula(formulas.same, dtypes.native(dtype)), fill, out=allocate(prototype, **params)
        )

    return full_like


_cuda_empty_like = cuda.empty_like

EMPTY_LIKE = Op("empty_like", _infer, _numpy_empty_like, _cuda_empty_like)
FULL_LIKE = Op(
    "full_like",
    _infer,
    _filler(_numpy_empty_like, elementwise.evaluate),
    _filler(_cuda_empty_like, cuda.evaluate),
    gradients=(None, lambda step: step.upstream),
)


def _params(prototype: Any, dtype: Any, order: Any, shape: Any, device: Any) -> dict[str, Any]:
    if device is not None:
        own = getattr(prototype, "device", "cuda" if is_on_gpu(prototype) else "cpu")
        if device != own and str(device) not in (str(own), getattr(own, "type", None)):
            raise ValueError(
                f"Device not understood: the array is on {own}, not {device!r}, and stays there"
            )
    # NumPy checks `order`, and a broadcast checks `shape`, without allocating.
    like = _numpy_empty_like(np.empty(0, spec_of(prototype).dtype), dtype, order)
    shape = shape if shape is None else np.broadcast_to(0, shape).shape
    return {"dtype": like.dtype, "order": (order or "K").upper(), "shape": shape}


def _full(reference: Callable[..., Any], a: Any, fill: Any, *passed: Any, **options: Any) -> Any:
    """`a`'s like, full of `fill`. NumPy's `reference` takes `passed` after the array."""
    try:
        prototype = operand(a)
        params = _params(
            prototype, *[options[name] for name in ("dtype", "order", "shape", "device")]
        )
        require_kernel(params["dtype"])
        if np.dtype(options["dtype"]).shape:
            raise NoKernel("a subarray dtype")
    except NoKernel as cause:
        return fallback(cause, reference, a, *passed, **options)
    if not handler_of(fill):
        value, fill = fill, np.empty(np.shape(fill), params["dtype"])
        np.copyto(fill, value, casting="unsafe")
    return apply(FULL_LIKE, (prototype, fill), params)


def empty_like(
    prototype: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Any = None,
) -> Any:
    """An uninitialised array like `prototype`, as `numpy.empty_like` gives it.

    It only allocates, through the prototype's own library and on its device.
    """
    if handler_of(prototype):
        return apply(EMPTY_LIKE, (prototype,), _params(prototype, dtype, order, shape, device))
    return _numpy_empty_like(prototype, dtype, order, subok, shape, device=device)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Any = None,
) -> Any:
    """An array of zeros like `a`, as `numpy.zeros_like` gives it."""
    return _full(
        _numpy_zeros_like, a, 0, dtype=dtype, order=order, subok=subok, shape=shape, device=device
    )


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Any = None,
) -> Any:
    """An array of ones like `a`, as `numpy.ones_like` gives it."""
    return _full(
        _numpy_ones_like, a, 1, dtype=dtype, order=order, subok=subok, shape=shape, device=device
    )


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike = None,
    *,
    device: Any = None,
) -> Any:
    """An array like `a`, full of `fill_value`, as `numpy.full_like` gives it."""
    return _full(
        _numpy_full_like,
        a,
        fill_value,
        fill_value,
        dtype=dtype,
        order=order,
        subok=subok,
        shape=shape,
        device=device,
    )
