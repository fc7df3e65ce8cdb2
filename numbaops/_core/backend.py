"""What the CPU and CUDA back ends both offer, so that code above them is written once."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes


class Backend(Protocol):
    """The module `interface` of a back end. Arrays are NumPy's, or views of device memory."""

    def evaluate(
        self,
        formula: Formula,
        /,
        *arrays: Any,
        where: Any = None,
        out: Any = None,
        order: str = "K",
    ) -> Any:
        """`formula` of the broadcast arrays, into `out` if given, and only `where` a mask holds."""

    def results(
        self,
        fold: Fold,
        inputs: Sequence[Any],
        settings: Sequence[np.ndarray],
        axes: Axes,
        keepdims: bool = False,
    ) -> Sequence[Any]:
        """A new array for each result of `fold` over `axes`. The inputs broadcast to the first."""

    def accumulate(
        self,
        fold: Fold,
        inputs: Sequence[Any],
        settings: Sequence[np.ndarray],
        axes: Axes,
        outputs: Sequence[Any],
    ) -> Any:
        """Write the results of every prefix along one axis, or along all of them in C order."""

    def reshape(self, array: Any, shape: tuple[int, ...], /) -> Any:
        """The elements, in C order, in another shape."""

    def empty_like(
        self, prototype: Any, /, *, dtype: np.dtype, order: str, shape: tuple[int, ...] | None
    ) -> Any:
        """An uninitialised array, laid out as `np.empty_like` would."""
