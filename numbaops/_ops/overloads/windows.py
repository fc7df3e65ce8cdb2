"""The static result types of moving windows, declared as in `common`."""

from collections.abc import Callable
from typing import Any, Concatenate, Protocol, overload

import numpy as np
from numpy.typing import NDArray

from numbaops._ops.overloads.common import _Exact, _Float, _Function, _Own, _unchanged


# fmt: off
class _Floating(_Function, Protocol[_Own]):
    @overload
    def __call__(self, a: NDArray[_Float],
                 *args: _Own.args, **kwargs: _Own.kwargs) -> NDArray[_Float]: ...
    @overload
    def __call__(self, a: _Exact,
                 *args: _Own.args, **kwargs: _Own.kwargs) -> NDArray[np.float64]: ...
    @overload
    def __call__(self, a: Any, *args: _Own.args, **kwargs: _Own.kwargs) -> Any: ...
# fmt: on


floating: Callable[[Callable[Concatenate[Any, _Own], Any]], _Floating[_Own]] = _unchanged
