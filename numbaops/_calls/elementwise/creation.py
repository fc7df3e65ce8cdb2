"""What the `*_like` functions do. Their parameters are `dtype`, `order` and `shape`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common import arguments
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request, converts_quietly
from numbaops._calls.devices import is_on_gpu
from numbaops._core import dtypes, formulas
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, handler_of, operand, require_kernel, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Spec
from numbaops._core.types import Argument, BackendArray

# Bound at import, like each `reference`: a program may put our functions in NumPy's place.
_numpy_empty_like = np.empty_like


class EmptyLike(Function):
    """The op that only allocates. On the host NumPy does that, for any kind of prototype."""

    converts_literals = True

    def accept(self, prototype: Argument, **given: Argument) -> Request:
        return Request(
            (prototype,), _params(prototype, **given) if handler_of(prototype) else given
        )

    def infer(self, prototype: Spec, **params: Any) -> Spec:
        return _infer(prototype, **params)

    def plan(self, prototype: BackendArray, **params: Any) -> Callable[..., Any]:
        return functools.partial(self.reference, **params)

    def cuda(self, prototype: BackendArray, **params: Any) -> BackendArray:
        return cuda.empty_like(prototype, **params)


class FullLike(Function):
    """The op that fills a new array with its second one: `constant`, if that is given."""

    converts_literals = True

    def __init__(self, reference: Callable[..., Any], *constant: int) -> None:
        super().__init__(reference, (None, lambda step: step.upstream))
        self._constant = constant

    def accept(self, a: Argument, *fill_value: Argument, **given: Argument) -> Request:
        a, (value,) = operand(a), fill_value or self._constant
        params = _params(a, **given)
        require_kernel(params["dtype"])
        if np.dtype(given.get("dtype")).shape:
            raise NoKernel("a subarray dtype")
        if handler_of(value):
            fill = operand(value)
        else:
            fill = np.empty(np.shape(value), params["dtype"])
            np.copyto(fill, value, casting="unsafe")
        is_quiet = type(fill) is np.ndarray and converts_quietly(value, fill[()])
        return Request((a, fill), params, repeatable=is_quiet or not fill_value)

    def infer(self, prototype: Spec, fill: Spec, **params: Any) -> Spec:
        result = _infer(prototype, **params)
        arguments.check_broadcast("fill_value", fill.shape, result.shape)
        return result

    def plan(
        self, prototype: BackendArray, fill: BackendArray, **params: Any
    ) -> Callable[..., Any]:
        return self._filler(cpu, prototype, fill, params)

    def cuda(self, prototype: BackendArray, fill: BackendArray, **params: Any) -> BackendArray:
        return self._filler(cuda, prototype, fill, params)(prototype, fill)

    def _filler(
        self, backend: Backend, prototype: BackendArray, fill: BackendArray, params: dict[str, Any]
    ) -> Callable[..., Any]:
        copy = Formula(formulas.same, dtypes.native(self.infer(prototype, fill, **params).dtype))
        return lambda like, value: backend.evaluate(
            copy, value, out=backend.empty_like(like, **params)
        )


def _infer(prototype: Spec, *, dtype: np.dtype, order: str, shape: Argument) -> Spec:
    return Spec(prototype.shape if shape is None else shape, dtype)


def _params(
    prototype: Argument,
    dtype: Argument = None,
    order: Argument = "K",
    subok: bool = True,
    shape: Argument = None,
    device: Argument = None,
) -> dict[str, Any]:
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
