"""What type checkers and editors see of the public functions. At run time these change nothing.

Each protocol gives the result types of the usual calls on NumPy arrays, and ends with the
function's own signature, for all other calls. A reduction along an axis counts as an array, though
it is a scalar if no axis is left.
"""

from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

_Own = ParamSpec("_Own")
_Scalar = TypeVar("_Scalar", bound=np.generic)
_Float = TypeVar("_Float", bound=np.floating[Any])
_Given = TypeVar("_Given", bound=np.generic, covariant=True)
_Out = TypeVar("_Out", bound=NDArray[Any])

_Axes = int | tuple[int, ...]
_Exact = NDArray[np.bool | np.integer[Any]]
_Named = type[_Scalar] | np.dtype[_Scalar]
_Indices = NDArray[np.intp]
_Yes = Literal[True]
_No = Literal[False]


class _Options(TypedDict, total=False):
    """The keywords of reductions that leave the result's type alone."""

    where: ArrayLike
    initial: Any
    ddof: float
    correction: float
    mean: ArrayLike
    default: int | None


class _FloatOptions(_Options, total=False):
    min_count: int


class _Function(Protocol):
    __name__: str


# fmt: off
class _Arithmetic(_Function, Protocol[_Own, _Given]):
    """Floats keep their type, and integers get the given one."""

    @overload
    def __call__(self, a: NDArray[_Float], axis: None = None, *, keepdims: _No = ...,
                 **options: Unpack[_FloatOptions]) -> _Float: ...
    @overload
    def __call__(self, a: NDArray[_Float], axis: _Axes | None = None, *, keepdims: bool = ...,
                 **options: Unpack[_FloatOptions]) -> NDArray[_Float]: ...
    @overload
    def __call__(self, a: _Exact, axis: None = None, *, keepdims: _No = ...,
                 **options: Unpack[_Options]) -> _Given: ...
    @overload
    def __call__(self, a: _Exact, axis: _Axes | None = None, *, keepdims: bool = ...,
                 **options: Unpack[_Options]) -> NDArray[_Given]: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: None = None, *, dtype: _Named[_Scalar],
                 **options: Unpack[_Options]) -> _Scalar: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: _Axes, dtype: _Named[_Scalar], *,
                 keepdims: bool = ..., **options: Unpack[_Options]) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: _Axes, dtype: DTypeLike | None = None, *,
                 keepdims: bool = ..., weights: ArrayLike | None = None,
                 **options: Unpack[_FloatOptions]) -> NDArray[Any]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Choice(_Function, Protocol[_Own]):
    """The result is one of the values."""

    @overload
    def __call__(self, a: NDArray[_Scalar], axis: None = None, *, keepdims: _No = ...,
                 **options: Unpack[_Options]) -> _Scalar: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], axis: _Axes | None = None, *, keepdims: bool = ...,
                 **options: Unpack[_Options]) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Summary(_Function, Protocol[_Own, _Given]):
    """The result has the given type, whatever the values have."""

    @overload
    def __call__(self, a: NDArray[Any], axis: None = None, *, keepdims: _No = ...,
                 **options: Unpack[_Options]) -> _Given: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: _Axes | None = None, *, keepdims: bool = ...,
                 **options: Unpack[_Options]) -> NDArray[_Given]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Running(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Float], axis: int | None = None) -> NDArray[_Float]: ...
    @overload
    def __call__(self, a: _Exact, axis: int | None = None) -> NDArray[np.integer[Any]]: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: int | None = None, *,
                 dtype: _Named[_Scalar]) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[Any], axis: int | None = None,
                 dtype: DTypeLike | None = None) -> NDArray[Any]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Test(_Function, Protocol[_Own]):
    @overload
    def __call__(self, x: NDArray[Any], /, *, where: ArrayLike = ...) -> NDArray[np.bool]: ...
    @overload
    def __call__(self, x: NDArray[Any], /, out: _Out, *, where: ArrayLike = ...) -> _Out: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Like(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, order: str = ...,
                 shape: _Axes | None = None) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[Any], /, dtype: _Named[_Scalar], *, order: str = ...,
                 shape: _Axes | None = None) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Full(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Scalar], fill_value: ArrayLike, *, order: str = ...,
                 shape: _Axes | None = None) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[Any], fill_value: ArrayLike, dtype: _Named[_Scalar], *,
                 order: str = ..., shape: _Axes | None = None) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Grouping(TypedDict, total=False):
    axis: int | None
    equal_nan: bool
    sorted: bool


_Pair = tuple[NDArray[_Scalar], _Indices]
_Triple = tuple[NDArray[_Scalar], _Indices, _Indices]


class _Distinct(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Scalar], /, **how: Unpack[_Grouping]) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_index: _Yes,
                 **how: Unpack[_Grouping]) -> _Pair[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_inverse: _Yes,
                 **how: Unpack[_Grouping]) -> _Pair[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_counts: _Yes,
                 **how: Unpack[_Grouping]) -> _Pair[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_index: _Yes, return_inverse: _Yes,
                 **how: Unpack[_Grouping]) -> _Triple[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_index: _Yes, return_counts: _Yes,
                 **how: Unpack[_Grouping]) -> _Triple[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, *, return_inverse: _Yes, return_counts: _Yes,
                 **how: Unpack[_Grouping]) -> _Triple[_Scalar]: ...
    @overload
    def __call__(self, a: NDArray[_Scalar], /, return_index: _Yes, return_inverse: _Yes,
                 return_counts: _Yes, **how: Unpack[_Grouping],
                 ) -> tuple[NDArray[_Scalar], _Indices, _Indices, _Indices]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Membership(_Function, Protocol[_Own]):
    @overload
    def __call__(self, element: NDArray[Any], test_elements: ArrayLike | set[Any] | frozenset[Any],
                 assume_unique: bool = False, invert: bool = False) -> NDArray[np.bool]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Scratch(TypedDict, total=False):
    overwrite_input: bool


class _Middle(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Float], axis: None = None, *, keepdims: _No = ...,
                 **how: Unpack[_Scratch]) -> _Float: ...
    @overload
    def __call__(self, a: NDArray[_Float], axis: _Axes | None = None, *, keepdims: bool = ...,
                 **how: Unpack[_Scratch]) -> NDArray[_Float]: ...
    @overload
    def __call__(self, a: _Exact, axis: None = None, *, keepdims: _No = ...,
                 **how: Unpack[_Scratch]) -> np.float64: ...
    @overload
    def __call__(self, a: _Exact, axis: _Axes | None = None, *, keepdims: bool = ...,
                 **how: Unpack[_Scratch]) -> NDArray[np.float64]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Estimate(_Scratch, total=False):
    method: str
    weights: ArrayLike | None


class _Quantile(_Function, Protocol[_Own]):
    """The width of a float result depends on `q` too, and whether integers stay so on `method`."""

    @overload
    def __call__(self, a: NDArray[_Float], q: float, axis: None = None, *,  # type: ignore[overload-overlap]
                 keepdims: _No = ..., **how: Unpack[_Estimate]) -> np.floating[Any]: ...
    @overload
    def __call__(self, a: NDArray[_Float], q: float | Sequence[float] | NDArray[Any],
                 axis: _Axes | None = None, *, keepdims: bool = ...,
                 **how: Unpack[_Estimate]) -> NDArray[np.floating[Any]]: ...
    @overload
    def __call__(self, a: _Exact, q: float, axis: None = None, *,  # type: ignore[overload-overlap]
                 keepdims: _No = ..., **how: Unpack[_Estimate]) -> np.number[Any]: ...
    @overload
    def __call__(self, a: _Exact, q: float | Sequence[float] | NDArray[Any],
                 axis: _Axes | None = None, *, keepdims: bool = ...,
                 **how: Unpack[_Estimate]) -> NDArray[np.number[Any]]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Rearranged(_Function, Protocol[_Own]):
    """Here and below, `_Own` is the parameters after the array."""

    @overload
    def __call__(self, a: NDArray[_Scalar], /, *args: _Own.args,
                 **kwargs: _Own.kwargs) -> NDArray[_Scalar]: ...
    @overload
    def __call__(self, a: Any, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _PerValue(_Function, Protocol[_Own, _Given]):
    @overload
    def __call__(self, a: NDArray[Any], /, *args: _Own.args,
                 **kwargs: _Own.kwargs) -> NDArray[_Given]: ...
    @overload
    def __call__(self, a: Any, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...
# fmt: on


def _unchanged(function: Any) -> Any:
    return function


total: Callable[[Callable[_Own, Any]], _Arithmetic[_Own, np.integer[Any]]] = _unchanged
moment: Callable[[Callable[_Own, Any]], _Arithmetic[_Own, np.float64]] = _unchanged
choice: Callable[[Callable[_Own, Any]], _Choice[_Own]] = _unchanged
count: Callable[[Callable[_Own, Any]], _Summary[_Own, np.intp]] = _unchanged
truth: Callable[[Callable[_Own, Any]], _Summary[_Own, np.bool]] = _unchanged
running: Callable[[Callable[_Own, Any]], _Running[_Own]] = _unchanged
test: Callable[[Callable[_Own, Any]], _Test[_Own]] = _unchanged
like: Callable[[Callable[_Own, Any]], _Like[_Own]] = _unchanged
full: Callable[[Callable[_Own, Any]], _Full[_Own]] = _unchanged
distinct: Callable[[Callable[_Own, Any]], _Distinct[_Own]] = _unchanged
membership: Callable[[Callable[_Own, Any]], _Membership[_Own]] = _unchanged
middle: Callable[[Callable[_Own, Any]], _Middle[_Own]] = _unchanged
quantile: Callable[[Callable[_Own, Any]], _Quantile[_Own]] = _unchanged
rearranged: Callable[[Callable[Concatenate[Any, _Own], Any]], _Rearranged[_Own]] = _unchanged
origins: Callable[[Callable[Concatenate[Any, _Own], Any]], _PerValue[_Own, np.intp]] = _unchanged
lengths: Callable[[Callable[Concatenate[Any, _Own], Any]], _PerValue[_Own, np.int64]] = _unchanged
ranks: Callable[[Callable[Concatenate[Any, _Own], Any]], _PerValue[_Own, np.float64]] = _unchanged
