"""The static result types of histograms and searches, declared as in `common`."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from numbaops._ops.overloads.common import _Function, _Indices, _Own, _Scalar, _unchanged

_Array = NDArray[Any]
_Floats = NDArray[np.float64]
_Number = complex | np.generic
_Side = Literal["left", "right"]


# fmt: off
class _Counts(_Function, Protocol[_Own]):
    @overload
    def __call__(self, x: _Array, /, weights: None = None,
                 minlength: SupportsIndex = 0) -> _Indices: ...
    @overload
    def __call__(self, x: _Array, /, weights: _Array, minlength: SupportsIndex = 0) -> _Floats: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _Histogram(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: _Array, bins: ArrayLike = 10, range: ArrayLike | None = None,
                 density: Literal[False] | None = None) -> tuple[_Indices, _Array]: ...
    @overload
    def __call__(self, a: _Array, bins: ArrayLike = 10, range: ArrayLike | None = None, *,
                 density: Literal[True]) -> tuple[_Floats, _Array]: ...
    @overload
    def __call__(self, a: _Array, bins: ArrayLike = 10, range: ArrayLike | None = None, *,
                 weights: NDArray[_Scalar]) -> tuple[NDArray[_Scalar], _Array]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> tuple[Any, Any]: ...


class _Joint(_Function, Protocol[_Own]):
    @overload
    def __call__(self, x: _Array, y: _Array, bins: Any = 10, range: Any = None,
                 density: bool | None = None,
                 weights: _Array | None = None) -> tuple[_Floats, _Array, _Array]: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> tuple[Any, Any, Any]: ...


class _Places(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: _Array, v: _Array, side: _Side = "left",
                 sorter: ArrayLike | None = None) -> _Indices: ...
    @overload
    def __call__(self, a: _Array, v: _Number, side: _Side = "left",
                 sorter: ArrayLike | None = None) -> np.intp: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...


class _BinNumbers(_Function, Protocol[_Own]):
    @overload
    def __call__(self, x: _Array, bins: ArrayLike, right: bool = False) -> _Indices: ...
    @overload
    def __call__(self, x: _Number, bins: ArrayLike, right: bool = False) -> np.intp: ...
    @overload
    def __call__(self, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...
# fmt: on


counts: Callable[[Callable[_Own, Any]], _Counts[_Own]] = _unchanged
histogram: Callable[[Callable[_Own, Any]], _Histogram[_Own]] = _unchanged
joint: Callable[[Callable[_Own, Any]], _Joint[_Own]] = _unchanged
places: Callable[[Callable[_Own, Any]], _Places[_Own]] = _unchanged
bin_numbers: Callable[[Callable[_Own, Any]], _BinNumbers[_Own]] = _unchanged
