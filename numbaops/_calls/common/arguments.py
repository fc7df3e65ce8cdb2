"""Checking the arguments that many NumPy functions share."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from numbaops._calls.common.warning import warn
from numbaops._core import dtypes, times, torch_tensors
from numbaops._core.dispatch import (
    NoKernel,
    handler_of,
    host_array,
    operand,
    require_kernel,
    spec_of,
)
from numbaops._core.layout import Axes, may_equal
from numbaops._core.op import Shape, Spec
from numbaops._core.plans import planner
from numbaops._core.types import Argument

# NumPy's own marker of an argument left out, so that wrappers can pass their defaults through.
NO_VALUE: Any = np._NoValue

AxisLike = int | tuple[int, ...] | None
# NumPy's `ArrayLike`, GPU and dask arrays, tensors and graph symbols have no type in common.
ArrayLike = Any
# NumPy's array or scalar for NumPy's input, and otherwise an array of the input's kind.
Result = NDArray[Any] | np.generic | Any


def axes_of(reference: Callable[..., Any], axis: Argument, ndim: int) -> Axes:
    """The sorted axes that `axis` means to the NumPy function `reference`, or that one's error."""
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    reference(np.ones((1,) * ndim), axis=axis)
    return tuple(sorted(normalize_axis_tuple(axis, ndim))) if ndim else ()


def mask_of(where: Argument) -> Any:
    """`where` as a boolean operand, or None if it selects everything."""
    if where is NO_VALUE or where is True:
        return None
    if not isinstance(where, np.ndarray) and not handler_of(where):
        return np.asarray(where, bool)
    where = operand(where)
    if (dtype := spec_of(where).dtype) != dtypes.BOOL:
        raise TypeError(
            f"Cannot cast array data from {dtype!r} to dtype('bool') according to the rule 'safe'"
        )
    return where


def output_of(out: Argument) -> Any:
    """`out` as an operand that can be written."""
    if out is None:
        return None
    if isinstance(out, np.ndarray):
        if not out.flags.writeable:
            raise ValueError("output array is read-only")
    elif not handler_of(out) and not hasattr(out, "__array_ufunc__"):
        raise TypeError("output must be an array")
    return operand(out)


def only_output(out: Argument) -> Any:
    """The array in `out`, which a ufunc also takes as a tuple of one, or as `...` for none."""
    if type(out) is tuple:
        if len(out) != 1:
            raise ValueError("The 'out' tuple must have exactly one entry per ufunc output")
        (out,) = out
    return None if out is ... else out


def check_output_shape(out: Argument, shape: Shape) -> None:
    """Raise unless `out` is None or has the result's shape."""
    if out is not None and (given := spec_of(out).shape) != shape:
        raise ValueError(f"out has shape {given}, but the result has shape {shape}")


def broadcasts(shape: Shape, target: Shape) -> bool:
    """Whether `shape` broadcasts to `target`, or may once their unknown lengths are known."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(n in (1, m, None) or m is None for n, m in pairs)


def check_broadcast(name: str, shape: Shape, target: Shape) -> None:
    """Raise unless the argument `name` broadcasts to `target`."""
    if not broadcasts(shape, target):
        raise ValueError(f"{name} of shape {shape} could not be broadcast to the shape {target}")


def result_dtype(
    reference: Callable[..., Any], source: np.dtype, dtype: Argument, out: Argument
) -> np.dtype:
    """The type in which the NumPy function `reference` computes its result, or that one's error."""
    source, asked = dtypes.native(source), None if dtype is None else np.dtype(dtype)
    if asked is not None:
        require_kernel(asked)
        if source.kind == "c" and dtypes.kind(asked) in "iuf":
            warn(
                "Casting complex values to real discards the imaginary part",
                np.exceptions.ComplexWarning,
            )
            source = dtypes.real(source)
    result = _probe(reference, source, asked, None if out is None else spec_of(out).dtype)
    if asked is not None and result != source and {source.kind, result.kind} & {"m", "M"}:
        raise NoKernel(f"a conversion from {source} to {result}")
    return result


@planner
def _probe(
    reference: Callable[..., Any], source: np.dtype, asked: Argument, out: Argument
) -> np.dtype:
    """Ask NumPy about one element, so that types and errors are those of the installed version."""

    def rule(source: np.dtype, asked: np.dtype | None, out: np.dtype | None) -> np.dtype:
        options: dict[str, Any] = {} if asked is None else {"dtype": asked}
        if not isinstance(reference, np.ufunc):
            options["axis"] = 0
        natural = reference(np.zeros((1, 1), source), **options)
        if out is None:
            return natural.dtype
        if source.kind != "c" or out.kind == "c":
            reference(np.zeros((1, 1), source), out=np.empty_like(natural, out), **options)
        # Without `dtype`, NumPy accumulates in a type that holds the output's too.
        if asked is None and _accumulates(reference) and {source.kind, out.kind} <= set("biufc"):
            return np.promote_types(natural.dtype if natural.dtype.kind in "fc" else source, out)
        return natural.dtype

    return dtypes.native(dtypes.by_numpy_rule(rule, source, asked, out))


def _accumulates(reference: Callable[..., Any]) -> bool:
    return "dtype" in inspect.signature(reference).parameters


def scalar(value: Argument, dtype: np.dtype) -> np.ndarray:
    """`value` as a 0-d array, converted as NumPy converts `initial`. Times stay exact."""
    if dtype.kind in "mM" and host_array(value).dtype.kind not in "biuf":
        # A string or one of Python's times is first read in its own unit.
        return times.converted("initial", np.asarray(value, dtype.kind + "8"), dtype)
    holder = np.empty((), dtype)
    # NumPy would call `float`, with which torch cuts a gradient off and copies from a GPU.
    holder[()] = host_array(value) if handler_of(value) else value
    return holder


def scalar_if_0d(result: Argument) -> Any:
    """A result as NumPy returns it, which is a scalar if it has no axes. A GPU's stays there."""
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def on_host(name: str, value: Argument) -> Any:
    """The argument `name`, whose values are checked before any work, where NumPy can read it."""
    if not (handler := handler_of(value)):
        return value
    if isinstance(value, np.ndarray):
        # It is a deferred array of a fused function.
        return np.array(value)
    if torch_tensors.is_tensor(value) and value.is_cpu:
        handler.spec(value)
        return torch_tensors.to_numpy(value)
    raise TypeError(
        f"{name} must be plain numbers on the host, not this {type(value).__name__}: "
        "get its values first, as numbaops.to_host does"
    )


def count_of(name: str, value: Argument) -> int:
    """`value` as a count, for the argument `name`."""
    if not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < 0:
        raise ValueError(f"{name} must not be negative, and is {value}")
    return int(value)


def one_element(spec: Spec) -> np.ndarray:
    """An array of one element, on which NumPy checks the dtype and the number of dimensions."""
    dtype = dtypes.FLOAT32 if dtypes.is_bfloat16(spec.dtype) else spec.dtype
    return np.zeros((1,) * len(spec.shape), dtype)


def specs_of(arrays: Sequence[Argument]) -> list[Any]:
    """The spec of each array that isn't None."""
    return [x if x is None else spec_of(x) for x in arrays]


def require_one_shape(name: str, columns: Sequence[Argument]) -> Shape:
    """The shape that these arrays or specs share."""
    first, *others = columns
    for other in others:
        if not may_equal(first.shape, other.shape):
            raise ValueError(f"{name} differ in shape: {first.shape} and {other.shape}")
    return first.shape
