"""`unique` and the set routines that are built on it."""

from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.intake import ids
from numbaops._calls.sets import fallback
from numbaops._calls.sets.index_in import IndexIn, index_in_operands
from numbaops._calls.sets.unique import IsIn, Unique, UniqueConsecutive, isin_operands
from numbaops._gradients import sets as gradients
from numbaops._ops.overloads import common

if TYPE_CHECKING:
    from numpy.lib._arraysetops_impl import UniqueAllResult, UniqueCountsResult, UniqueInverseResult
else:
    # NumPy returns these named tuples, but has no public name for them.
    UniqueAllResult = type(np.unique_all(()))
    UniqueCountsResult = type(np.unique_counts(()))
    UniqueInverseResult = type(np.unique_inverse(()))

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Columns = NDArray[Any] | tuple[NDArray[Any], ...]

UNIQUE = Unique(fallback.unique, gradients.OF_VALUES)
UNIQUE_CONSECUTIVE = UniqueConsecutive(fallback.unique_consecutive, gradients.OF_RUNS)
ISIN = IsIn(np.isin)
INDEX_IN = IndexIn()


@common.distinct
@public(UNIQUE)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    index_dtype: DTypeLike | None = None,
) -> Result | tuple[Result, ...]:
    """Find the distinct elements of an array, or its distinct slices along an axis.

    As `numpy.unique`. Each value has the bits of its first occurrence, and -0.0 equals 0.0.

    Args:
        ar: The input.
        return_index: Also return the position of each value's first occurrence.
        return_inverse: Also return the indices into the values that rebuild `ar`.
        return_counts: Also return how often each value occurs.
        axis: The axis whose slices are compared. With None, `ar` is flattened.
        equal_nan: Whether all NaNs, or NaTs, are one value. Slices that hold one never merge.
        sorted: Whether the values ascend. With False they are in the order first seen.
        index_dtype: int32 or int64, for the index, inverse and counts. The default is intp.

    Returns:
        The values, or a tuple of them and the arrays asked for, in the order above.

    Raises:
        ValueError: If `index_dtype` can't count all elements, or slices, of `ar`.

    Example:
        >>> nbo.unique([30, 10, 30], return_counts=True)
        (array([10, 30]), array([1, 2]))
    """
    flags = return_index, return_inverse, return_counts
    return call(UNIQUE, ids(ar, axis is None), *flags, axis, equal_nan, sorted, index_dtype)


@overload
def unique_all(x: NDArray[_Scalar]) -> "UniqueAllResult[_Scalar]": ...
@overload
def unique_all(x: ArrayLike) -> "UniqueAllResult[Any]": ...
def unique_all(x: ArrayLike) -> "UniqueAllResult[Any]":
    """The sorted distinct `values`, and their `indices`, `inverse_indices` and `counts`.

    Args:
        x: The input. Its NaNs all differ.

    Example:
        >>> nbo.unique_all([30, 10, 30]).indices
        array([1, 0])
    """
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@overload
def unique_counts(x: NDArray[_Scalar]) -> "UniqueCountsResult[_Scalar]": ...
@overload
def unique_counts(x: ArrayLike) -> "UniqueCountsResult[Any]": ...
def unique_counts(x: ArrayLike) -> "UniqueCountsResult[Any]":
    """The sorted distinct `values`, and their `counts`.

    Args:
        x: The input. Its NaNs all differ.

    Example:
        >>> nbo.unique_counts([30, 10, 30])
        UniqueCountsResult(values=array([10, 30]), counts=array([1, 2]))
    """
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@overload
def unique_inverse(x: NDArray[_Scalar]) -> "UniqueInverseResult[_Scalar]": ...
@overload
def unique_inverse(x: ArrayLike) -> "UniqueInverseResult[Any]": ...
def unique_inverse(x: ArrayLike) -> "UniqueInverseResult[Any]":
    """The sorted distinct `values`, and the `inverse_indices` that rebuild the input from them.

    Args:
        x: The input. Its NaNs all differ.

    Example:
        >>> nbo.unique_inverse([30, 10, 30]).inverse_indices
        array([1, 0, 1])
    """
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@common.distinct
def unique_values(x: ArrayLike) -> Result:
    """The sorted distinct values.

    Args:
        x: The input. Its NaNs all differ.

    Example:
        >>> nbo.unique_values([np.nan, 1, np.nan, 1])
        array([ 1., nan, nan])
    """
    return unique(x, equal_nan=False)


@common.distinct
@public(UNIQUE_CONSECUTIVE)
def unique_consecutive(
    a: ArrayLike,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
) -> Result | tuple[Result, ...]:
    """Keep the first of each run of equal neighbours. A NaN, or NaT, equals nothing.

    Args:
        a: The input.
        return_inverse: Also return the number of the run that each element, or slice, is in.
        return_counts: Also return the length of each run.
        axis: The axis whose slices are compared. With None, `a` is flattened.

    Returns:
        The values, or a tuple of them and the arrays asked for, in the order above.

    Example:
        >>> nbo.unique_consecutive([7, 7, 2, 7], return_counts=True)
        (array([7, 2, 7]), array([2, 1, 1]))
    """
    return call(UNIQUE_CONSECUTIVE, ids(a, axis is None), return_inverse, return_counts, axis)


@common.membership
@public(ISIN)
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Literal["sort", "table"] | None = None,
) -> Result:
    """Test whether each element occurs among the test elements.

    As `numpy.isin`. Integers are compared exactly, and a NaN, or NaT, equals nothing.

    Args:
        element: The values to look for.
        test_elements: The values to look among, in any shape, or as a set.
        assume_unique: Has no effect: repeats cost nothing here.
        invert: Test whether each element is absent instead.
        kind: Is checked as NumPy checks it, but the data picks the method.

    Returns:
        A bool array with the shape of `element`.

    Example:
        >>> nbo.isin([5, 6, 7], {5, 7})
        array([ True, False,  True])
    """
    return call(ISIN, *isin_operands(element, test_elements), assume_unique, invert, kind)


@overload
def index_in(values: _Columns, keys: _Columns) -> NDArray[np.intp]: ...
@overload
def index_in(values: ArrayLike, keys: ArrayLike) -> Any: ...
@public(INDEX_IN)
def index_in(values: ArrayLike, keys: ArrayLike) -> Result:
    """Find where each value first occurs among the keys, which need not be sorted or distinct.

    Values are compared as in `isin`: integers exactly, and a NaN, or NaT, equals nothing.

    Args:
        values: An array to look up. Or a tuple of arrays of one shape, whose rows are looked up.
        keys: An array, whose positions count in C order. For a tuple of values it is a tuple of as
            many arrays, each of which is compared with its own column of values.

    Returns:
        An intp array with the shape of the values. It has -1 where a value isn't among the keys.

    Raises:
        TypeError: If two dtypes can't be compared, as strings and numbers can't.

    Example:
        >>> nbo.index_in([30, 5, 10], [10, 20, 30, 10])
        array([ 2, -1,  0])
        >>> nbo.index_in(([7, 7], ["b", "c"]), ([7, 7, 8], ["a", "b", "c"]))
        array([ 1, -1])
    """
    return call(INDEX_IN, *index_in_operands(values, keys))
