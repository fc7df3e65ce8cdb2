"""From an op and its arrays to the handler for that kind of array."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from numbaops._core import dtypes
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray, Argument

_Value = TypeVar("_Value")


class Handler(NamedTuple):
    """How ops run on one kind of array other than NumPy's."""

    # Among the kinds in one call the highest rank leads: wrappers rank above what they wrap.
    rank: int
    accepts: Callable[[Any], bool]
    spec: Callable[[Any], Spec]
    # `(op, arrays, params, out)` to the result, as this kind of array.
    apply: Callable[[Op, tuple[Any, ...], dict[str, Any], Any], Any]
    # If NumPy must never be handed such an array: where it is, and what the user can do.
    no_fallback: str | None = None
    # Whether its arrays have no values yet.
    lazy: bool = False
    # If its arrays only stand in for NumPy's, and are reduced at once: gives that array, to read.
    stood_for: Callable[[Any], np.ndarray] | None = None


class NoKernel(Exception):
    """Says why a call has to fall back to NumPy. The call path catches it; users never see it."""


_handlers: list[Handler] = []
# NumPy refuses lists that are nested more deeply, such as one that holds itself.
MAX_DIMENSIONS = 64
_PLAIN = (np.ndarray, type(None))
_LITERALS = (list, tuple, int, float, complex, np.generic)
# Objects with these decide for themselves what NumPy's functions mean.
_OVERRIDES = ("__array_function__", "__array_ufunc__", "sum")


def register(handler: Handler) -> None:
    """Let the public functions take another kind of array."""
    _handlers[:] = sorted([*_handlers, handler], key=lambda entry: -entry.rank)


def handler_of(*arrays: AnyArray) -> Handler | None:
    """The handler that leads a call on `arrays`, or None if NumPy holds them all."""
    leader = None
    for array in arrays:
        if type(array) not in _PLAIN:
            for handler in _handlers:
                if handler is leader or handler.accepts(array):
                    leader = handler
                    break
    return leader


def spec_of(array: AnyArray) -> Spec:
    """The shape and dtype of any kind of array."""
    if type(array) is not np.ndarray and (handler := handler_of(array)):
        return handler.spec(array)
    # This takes half as long as a call of the class.
    return tuple.__new__(Spec, (array.shape, array.dtype))


def operand(value: Argument) -> Any:
    """`value` as a plain NumPy array, or as it is if a handler takes it. Raises `NoKernel`."""
    if type(value) is not np.ndarray:
        if not isinstance(value, _LITERALS) and type(value) is not np.memmap:
            if handler := handler_of(value):
                require_kernel(handler.spec(value).dtype)
                return value
            if any(hasattr(value, name) for name in _OVERRIDES):
                raise NoKernel(f"arrays of type {type(value).__name__}")
        value = host_array(value)
    require_kernel(value.dtype)
    return value


def host_array(value: Argument) -> np.ndarray:
    """`np.asarray`, unless that would drop a mask or copy one of Numba's GPU arrays."""
    first = value
    for _ in range(MAX_DIMENSIONS):
        if type(first) not in (list, tuple) or not first:
            break
        first = first[0]
    if hasattr(first, "__cuda_ndarray__"):
        raise TypeError(
            "a GPU array can't stand in a list, or for a number, since that would copy it to the "
            "host: move it with numbaops.to_host if that is meant"
        )
    if type(array := np.asanyarray(value)) is np.ndarray:
        return array
    if np.ma.is_masked(array):
        raise TypeError(
            f"this {type(value).__name__} has masked values, which can't be honoured here: give "
            "them NaN or another value first, with np.ma.filled"
        )
    return np.asarray(array)


def require_kernel(dtype: np.dtype) -> None:
    """Raise `NoKernel` unless kernels take `dtype`."""
    if not dtypes.has_kernel(dtype):
        raise NoKernel(f"dtype {dtype}")


def apply(op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: AnyArray = None) -> Any:
    """Run `op` where its arrays live. They come from `operand`, as does `out`."""
    if handler := handler_of(*arrays, out):
        return handler.apply(op, arrays, params, out)
    return op.cpu(*arrays, **params) if out is None else op.cpu(*arrays, **params, out=out)


class setting(Generic[_Value]):
    """Gives `variable` a value within a block. A generator would take three times as long."""

    __slots__ = ("_token", "_value", "_variable")

    def __init__(self, variable: ContextVar[Any], value: _Value) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> _Value:
        self._token = self._variable.set(self._value)
        return self._value

    def __exit__(self, *error: object) -> None:
        self._variable.reset(self._token)
