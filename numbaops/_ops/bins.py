"""Counts and weights by bin, and the search for a value's bin."""

from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy import bincount as _numpy_bincount

from numbaops._calls.bins.histograms import Bincount, Histogram, JointHistogram
from numbaops._calls.bins.search import Digitize, SearchSorted
from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.intake import exact_array
from numbaops._core.dispatch import host_array
from numbaops._core.types import Argument
from numbaops._gradients import bins as gradients
from numbaops._ops.overloads import bins as typed


def _bincount(x: Argument, weights: Argument = None, minlength: Argument = 0) -> Any:
    """NumPy's, which in older versions has no signature to inspect."""
    return _numpy_bincount(x, weights, minlength)


def _codes(listed: list[Any]) -> Any:
    """A list of integers as an array. NumPy reads any other list in a way of its own."""
    array = host_array(listed)
    return array if array.dtype.kind in "biu" else listed


def _exact(values: Argument) -> Any:
    return values if type(values) is np.ndarray else exact_array(values)


BINCOUNT = Bincount(_bincount, gradients.OF_COUNTS)
HISTOGRAM = Histogram(np.histogram, gradients.OF_HISTOGRAM)
HISTOGRAM2D = JointHistogram(np.histogram2d, gradients.OF_HISTOGRAM)
SEARCHSORTED = SearchSorted(np.searchsorted)
DIGITIZE = Digitize(np.digitize)


@typed.counts
@public(BINCOUNT)
def bincount(
    x: ArrayLike, /, weights: ArrayLike | None = None, minlength: SupportsIndex = 0
) -> Result:
    """Count how often each of the integers from 0 up occurs.

    As `numpy.bincount`. Weights accumulate as in `sum`.

    Args:
        x: Integers that aren't negative, in one dimension.
        weights: What each element adds to its bin, in place of 1.
        minlength: The least number of bins.

    Returns:
        A bin for each integer up to the greatest in `x`: intp, or with weights float64.

    Example:
        >>> nbo.bincount([3, 0, 3])
        array([1, 0, 0, 2])
    """
    return call(BINCOUNT, _codes(x) if type(x) is list else x, weights, minlength)


@typed.histogram
@public(HISTOGRAM)
def histogram(
    a: ArrayLike,
    bins: ArrayLike | str = 10,
    range: ArrayLike | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Result, Result]:
    """Count the values in each bin.

    As `numpy.histogram`: a bin includes its left edge, and the last one its right edge too. Values
    in no bin, and NaNs, are ignored. Weights accumulate as in `sum`.

    Args:
        a: The sample, in any shape.
        bins: The number of even bins, the name of one of NumPy's estimators of it, or the edges.
        range: The outer edges of even bins. The default is the least and the greatest value.
        density: Divide by the total and by each bin's width, so that the integral is 1.
        weights: What each value adds to its bin, in place of 1, in the shape of `a`.

    Returns:
        The amount in each bin, as intp or in the type of the weights, and the edges.

    Example:
        >>> nbo.histogram([0.5, 1, 2, 7], 2, range=(0, 2))
        (array([1, 2]), array([0., 1., 2.]))
    """
    return call(HISTOGRAM, a, bins, range, density, weights)


@typed.joint
@public(HISTOGRAM2D)
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: ArrayLike = 10,
    range: ArrayLike | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Result, Result, Result]:
    """Count the points in each cell of a grid.

    As `numpy.histogram2d`, with the bins of `histogram` along each axis.

    Args:
        x: The first coordinates, in one dimension.
        y: The second coordinates.
        bins: A number of even bins or the edges, for both axes, or a pair of those.
        range: A pair of outer edges, or None, for each axis.
        density: Divide by the total and by each cell's area, so that the integral is 1.
        weights: What each point adds to its cell, in place of 1.

    Returns:
        The float64 amounts, with a row per bin of `x`; the edges of `x`; and those of `y`.

    Example:
        >>> nbo.histogram2d([0, 0, 1], [5, 9, 9], 2)[0]
        array([[1., 1.],
               [0., 1.]])
    """
    return call(HISTOGRAM2D, x, y, bins, range, density, weights)


@typed.places
@public(SEARCHSORTED)
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Result:
    """Find where values would go in a sorted array.

    As `numpy.searchsorted`. Integers of any two types are compared exactly, and NaN comes last.

    Args:
        a: The table, in one dimension. It must ascend, unless there is a `sorter`.
        v: The values, in any shape.
        side: Whether a value goes before the entries that equal it, or after them.
        sorter: The indices that sort `a`, as from `argsort`.

    Returns:
        Positions, in the shape of `v`.

    Example:
        >>> nbo.searchsorted([10, 20, 20, 30], [20, 35], side="right")
        array([3, 4])
    """
    return call(SEARCHSORTED, _exact(a), _exact(v), side, sorter)


@typed.bin_numbers
@public(DIGITIZE)
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Result:
    """Number the bin of each value.

    As `numpy.digitize`: 0 is before the first edge, and `len(bins)` after the last. Integers of any
    two types are compared exactly.

    Args:
        x: The values, in any shape.
        bins: Edges that ascend or descend.
        right: Whether a bin includes its greater edge, and not its lesser one.

    Returns:
        Numbers of bins, in the shape of `x`.

    Example:
        >>> nbo.digitize([-1, 0, 2.5, 9], [0, 2, 4])
        array([0, 1, 2, 3])
    """
    return call(DIGITIZE, _exact(x), _exact(bins), right)
