"""Steps that the answers for several libraries have in common."""

import functools
from collections.abc import Callable, Collection, Sequence
from types import FunctionType

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion.statement import Statement, Tree
from numbaops.accel._declining import REFUSED, Declined

_statement = functools.cache(Statement)


def with_globals(original: FunctionType, **replacements: object) -> Callable[..., Argument]:
    """A library's own function, with ours in place of some of the global names that it uses."""
    # The copy shares the module's record of the warnings that have been shown.
    original.__globals__.setdefault("__warningregistry__", {})
    names = original.__globals__ | replacements
    return FunctionType(original.__code__, names, None, original.__defaults__, original.__closure__)


def fused(tree: Tree, *leaves: Argument, spare: Sequence[np.ndarray] = ()) -> np.ndarray:
    """An elementwise expression as one kernel, with NumPy's bits and layout. Raises `Declined`.

    The result may overwrite one of the `spare` leaves.
    """
    if (result := _statement(tree).evaluate(*leaves, spare=spare)) is None:
        raise Declined(REFUSED)
    return result


def plain_array(array: object, dtypes: Collection[str]) -> np.ndarray:
    """An array in memory with one of these type codes, in either byte order. Raises `Declined`."""
    if type(array) is not np.ndarray and type(array) is not np.memmap:
        raise Declined(f"a {type(array).__name__}")
    if array.dtype.char not in dtypes:
        raise Declined(f"dtype {array.dtype}")
    if not (array.size and array.ndim):
        raise Declined("a scalar or an empty array")
    return np.asarray(array)


def require_c_order(result_ndim: int, *arrays: np.ndarray) -> None:
    """Decline unless the library's result would be in C order, whichever steps it takes."""
    for array in arrays if result_ndim > 1 else ():
        strides = [step for step, n in zip(array.strides, array.shape, strict=True) if n > 1]
        if strides != sorted(strides, reverse=True) or min(strides, default=1) <= 0:
            raise Declined("axes that aren't in C order")


def decline_options(**options: object) -> None:
    """Raise `Declined` if any of these options isn't None."""
    for name, value in options.items():
        if value is not None:
            raise Declined(f"{name}=")
