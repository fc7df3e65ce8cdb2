"""What both back ends offer for order statistics."""

from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from numbaops._core.layout import Axes
from numbaops._core.quantiles import Method
from numbaops._core.types import BackendArray

if TYPE_CHECKING:
    from numbaops._core.robust import Statistic

Ties = Literal["average", "min", "max", "dense", "ordinal"]


class Ordering(Protocol):
    """Part of a `Backend`. Arrays have any layout and dtype, and NaN and NaT come last.

    An `axis` isn't negative. If it is None, the array is taken as flat, in C order.
    """

    def sort_along(
        self, array: BackendArray, axis: int | None, kth: tuple[int, ...] | None = None
    ) -> BackendArray:
        """Each slice in ascending order. Equal values keep their order and their own bits.

        With `kth`, which are distinct places in ascending order, it need only be partitioned there.
        """

    def order_along(
        self, array: BackendArray, axis: int | None, kth: tuple[int, ...] | None = None
    ) -> BackendArray:
        """Where in its slice each value that `sort_along` could give came from, as intp."""

    def ranks(
        self, array: BackendArray, axis: int | None, *, ties: Ties, skip_nan: bool
    ) -> BackendArray:
        """Each value's rank in its slice, from 1, as float64.

        A NaN gets NaN if `skip_nan`. Otherwise each has a rank of its own, in their order.
        """

    def quantiles(
        self,
        array: BackendArray,
        q: np.ndarray,
        weights: BackendArray = None,
        *,
        axes: Axes,
        method: Method,
        skip_nan: bool,
        dtype: np.dtype,
    ) -> tuple[int, BackendArray]:
        """The flags, and an array of `dtype` with an axis for `q` and then the kept axes.

        `q` is a 1-d float64 array on the host, and slices have at least one element. A slice gives
        NaN or NaT if it holds one or, with `skip_nan`, nothing else. The latter is flagged `EMPTY`.

        `weights` are real, aren't negative, broadcast to the array, and go with "inverted_cdf".
        `FLOAT_ERROR` means those of some slice with values add up to zero, NaN or infinity. A GPU
        gives flags only if there are weights, since it has to wait for them.
        """

    def robust(
        self, array: BackendArray, settings: np.ndarray, *, axes: Axes, statistic: "Statistic"
    ) -> tuple[int, list[BackendArray]]:
        """The flags, and each result of `statistic` with the reduced axes kept.

        The array is real and isn't empty, and the settings are float64 on the host. The only flag
        is `EMPTY`, which a GPU doesn't give.
        """
