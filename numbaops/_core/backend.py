"""What the CPU and CUDA back ends both offer, so that code above them is written once."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from numbaops._core.bins import Binning
from numbaops._core.factors import Factors, Wanted
from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.op import Op
from numbaops._core.order import Ordering
from numbaops._core.quantiles import Method
from numbaops._core.types import BackendArray
from numbaops._core.windows import Windowing


class Backend(Binning, Ordering, Windowing, Protocol):
    """The module `interface` of a back end. Arrays are NumPy's, or views of device memory."""

    def kernel_of(self, op: Op, /) -> Callable[..., Any]:
        """The op's function for this back end."""

    def is_synchronous(self) -> bool:
        """Whether a kernel has finished when its call returns, so that its flags cost no wait."""

    def batch_elements(self) -> int:
        """The most elements to gather into a temporary array for one call of a kernel."""

    def send_indices(self, host: np.ndarray, /) -> BackendArray:
        """Integers of any shape on the back end's device, where they may be the array itself."""

    def evaluate(
        self,
        formula: Formula,
        /,
        *arrays: BackendArray,
        where: BackendArray = None,
        out: BackendArray = None,
        order: str = "K",
    ) -> BackendArray:
        """`formula` of the broadcast arrays, into `out` if given, and only `where` a mask holds."""

    def results(
        self,
        fold: Fold,
        inputs: Sequence[BackendArray],
        settings: Sequence[np.ndarray],
        axes: Axes,
        keepdims: bool = False,
    ) -> Sequence[BackendArray]:
        """A new array for each result of `fold` over `axes`. The inputs broadcast to the first."""

    def accumulate(
        self,
        fold: Fold,
        inputs: Sequence[BackendArray],
        settings: Sequence[np.ndarray],
        axes: Axes,
        outputs: Sequence[BackendArray],
    ) -> BackendArray:
        """Write the results of every prefix along one axis, or along all of them in C order."""

    def results_by(
        self,
        fold: Fold,
        inputs: Sequence[BackendArray],
        settings: Sequence[np.ndarray],
        axes: Axes,
        coded: Coded,
        *,
        checked: bool = False,
    ) -> tuple[Any, ...]:
        """The flags, and then each result of `fold`, with an axis of groups where `axes[0]` stood.

        `axes` is sorted, and isn't empty. An index counts among all those axes. A group without
        members is as an empty slice. A GPU waits to flag `EMPTY`, but only if `checked`.
        """

    def members_by_group(self, coded: Coded) -> tuple[Any, Any]:
        """The members' flat positions, ascending within each group in turn, and the groups' bounds.

        Both are int64, and are kept in `coded.memo`.
        """

    def factorize(
        self,
        array: BackendArray,
        wanted: Wanted,
        /,
        *,
        axis: int | None = None,
        equal_nan: bool = True,
        sorted: bool = True,
    ) -> Factors:
        """The groups of equal elements, or of equal slices along an `axis` that isn't negative.

        They are numbered in ascending order or, unless `sorted`, in the order first seen. NaNs are
        one group if `equal_nan`, but a slice that holds one equals no other.
        """

    def isin(self, element: Any, test_elements: Any, /, *, invert: bool) -> Any:
        """Whether each element equals some test element; or, with `invert`, none."""

    def index_in(self, values: BackendArray, members: BackendArray, /) -> BackendArray:
        """The flat position among `members` of each value's first occurrence, or -1, as intp."""

    def index_of(self, members: BackendArray, dtype: np.dtype, size: int, /) -> BackendArray:
        """What `locate` needs, in order to look up arrays of about `size` values of `dtype`."""

    def locate(self, values: BackendArray, index: Any, /) -> BackendArray:
        """`index_in`, given the index of the members."""

    def reshape(self, array: BackendArray, shape: tuple[int, ...], /) -> BackendArray:
        """The elements, in C order, in another shape."""

    def take_along(self, array: BackendArray, places: BackendArray, axis: int, /) -> BackendArray:
        """Each slice's values at that slice's `places`, which have the array's shape."""

    def unstack(self, array: BackendArray, /) -> Sequence[BackendArray]:
        """A view of each item along the first axis."""

    def empty_like(
        self,
        prototype: BackendArray,
        /,
        *,
        dtype: np.dtype,
        order: str,
        shape: tuple[int, ...] | None,
    ) -> BackendArray:
        """An uninitialised array, laid out as `np.empty_like` would."""

    # The rest are shortcuts for common cases. Each gives None if the back end has none for these
    # arrays, and the caller then takes the general way.

    def order_of_rows(self, columns: Sequence[BackendArray], /) -> Any | None:
        """The stable order of 1-d columns of one length, of which the first weighs most."""

    def accumulate_by(
        self, fold: Fold, values: BackendArray, coded: Coded, gap: np.ndarray | None, /
    ) -> BackendArray | None:
        """A 1-d array's scan within each group. `gap`, of the result's dtype, is for the rest."""

    def distinct_by(self, values: BackendArray, coded: Coded, /) -> Any | None:
        """How many distinct real values each group of one slice has, apart from NaN and NaT."""

    def quantiles_by(
        self,
        values: BackendArray,
        q: np.ndarray,
        coded: Coded,
        /,
        *,
        method: Method,
        skip_nan: bool,
        dtype: np.dtype,
    ) -> tuple[int, Any] | None:
        """The flags, and for each `q` a row of the quantiles of the groups of one real slice."""

    def pair_matrix(
        self, statistic: Fold, array: Any, settings: Sequence[np.ndarray], /
    ) -> Any | None:
        """The symmetric matrix of the `statistic` of each pair of rows in the last two axes."""
