"""The edges of a histogram's bins. They are NumPy's, made from the sample's two extremes."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy import histogram_bin_edges, histogramdd

from numbaops._calls.bins.search import require_comparable
from numbaops._calls.common import arguments
from numbaops._calls.common.arguments import one_element
from numbaops._calls.common.backends import on_both
from numbaops._calls.intake import exact_array
from numbaops._core.backend import Backend
from numbaops._core.dispatch import NoKernel, apply, handler_of, operand, require_kernel, spec_of
from numbaops._core.op import Op, Spec
from numbaops._core.types import Argument, BackendArray

# Edges need none of NumPy's checks if their span lies between these two, and their step is at least
# this share of their magnitude. Even in float32, they can't then overflow, underflow or coincide.
_TINY, _HUGE, _CLEAR_STEP = 2.0**-64, 2.0**64, 2.0**-20


class AxisBins(NamedTuple):
    """How one axis is divided into bins."""

    # The sample's type as NumPy would hold it, and whether the rules are those of `histogram2d`.
    dtype: np.dtype
    joint: bool
    # A count or an estimator's name, unless the edges were given.
    bins: Any = None
    range: Any = None
    # The edges, if they are on the host and don't depend on the sample.
    edges: np.ndarray | None = None

    def of(self, sample: Argument) -> np.ndarray:
        """NumPy's edges for this sample, or its error."""
        sample = np.asarray(sample, self.dtype)
        if self.joint:
            return histogramdd(sample[:, None], [self.bins], [self.range])[1][0]
        return histogram_bin_edges(sample, self.bins, self.range)

    def spec(self, given: Spec | None) -> Spec:
        """That of the edges, which may be `given` as an operand."""
        if given is not None or self.edges is not None:
            return given or spec_of(self.edges)
        if isinstance(self.bins, str):
            return Spec((None,), self.of([]).dtype)
        return Spec((self.bins + 1,), self._replace(bins=1).of(np.arange(2)).dtype)

    def resolved(self, backend: Backend, sample: BackendArray, given: BackendArray) -> np.ndarray:
        """The edges on the host. On a GPU that waits, unless they were there already."""
        if given is not None:
            return self.checked(backend.fetch(given))
        if self.edges is not None:
            return self.edges
        if not isinstance(self.bins, str):
            return self._between(backend.extremes(sample)) if sample.size else self.of([])
        if not isinstance(sample, np.ndarray):
            raise TypeError(f"bins={self.bins!r} needs the values on the host: give a number")
        return self.of(sample)

    def _between(self, ends: np.ndarray) -> np.ndarray:
        """`of` a sample's extremes. NumPy's checks take as long as many cores need for 50 MB."""
        if self.dtype.char not in "fd" or ends.dtype != self.dtype or self.joint:
            return self.of(ends)
        low, high = ends.tolist()
        if not max(_TINY, max(-low, high) * self.bins * _CLEAR_STEP) < high - low < _HUGE:
            return self.of(ends)
        # These are the steps of `np.linspace`.
        edges = np.arange(self.bins + 1, dtype=self.dtype)
        edges *= (ends[1] - ends[0]) / self.bins
        edges += ends[0]
        edges[-1] = high
        return edges

    def checked(self, edges: np.ndarray) -> np.ndarray:
        """A copy of `edges`, or NumPy's error if they fall."""
        self._replace(bins=edges, range=None, dtype=edges.dtype).of([])
        return edges.copy()

    def cuts(self, edges: np.ndarray) -> np.ndarray:
        """What the sample is compared with.

        NumPy tests integers exactly against a `range` of integers, and only then rounds them to
        meet the edges. Beyond 2**53 that shows, so there the edges are taken back to integers.
        """
        if self.joint or self.range is None or self.dtype.kind not in "iu":
            return edges
        whole, bounds = [isinstance(x, int | np.integer) for x in self.range], np.iinfo(self.dtype)
        if not all(whole) or max(-edges[0], edges[-1]) < 2.0**53:
            return edges
        low, high = map(int, self.range)
        if not bounds.min <= low < high <= bounds.max:
            return edges
        return np.array([low, *map(_least_reaching, edges[1:-1].tolist()), high], self.dtype)


def _least_reaching(edge: float) -> int:
    """The least integer that is no less than `edge` once it is rounded to a float."""
    middle = (math.floor(math.nextafter(edge, -math.inf)) + math.ceil(edge)) // 2
    return middle + (float(middle) < edge)


def read(bins: Argument, span: Argument, dtype: np.dtype, *, joint: bool) -> tuple[AxisBins, Any]:
    """One axis's `bins` and `range`: its division, and its edges if they are an operand."""
    division = AxisBins(one_element(Spec((), dtype)).dtype, joint)
    if not isinstance(bins, str | int | float | np.generic | None):
        bins = operand(exact_array(bins))
        if spec_of(bins).shape:
            return _given(division, bins)
        bins = arguments.on_host("a number of bins", bins)[()]
    if isinstance(span, tuple | list):
        span = tuple(span)
    elif handler_of(span):
        span = tuple(arguments.on_host("range", span))
    division = division._replace(bins=bins, range=span)

    is_lazy = type(span) is tuple and handler_of(*span) is not None
    if span is not None and not is_lazy:
        require_kernel((edges := division.of([])).dtype)
        return division if isinstance(bins, str) else division._replace(edges=edges), None
    if not (isinstance(bins, int | np.integer) and bins > 0):
        division._replace(range=None).of([])
    if not isinstance(bins, str):
        division = division._replace(bins=operator.index(bins))
    if not is_lazy:
        return division, None
    if isinstance(bins, str):
        raise TypeError(f"bins={bins!r} needs a range of plain numbers on the host")
    low, high = map(operand, span)
    division = division._replace(range=None)
    return division, apply(SPACED, (low, high), {"division": division})


def _given(division: AxisBins, edges: Argument) -> tuple[AxisBins, Any]:
    spec = spec_of(edges)
    if len(spec.shape) != 1:
        division._replace(bins=one_element(spec)).of([])
    if spec.dtype.kind == "c":
        raise NoKernel("complex edges")
    require_comparable(spec.dtype, division.dtype)
    if handler_of(edges):
        return division, edges
    # NumPy's check of their order lets a NaN through, and its counts can then be negative.
    if np.isnan(edges).any():
        raise NoKernel("edges with a NaN")
    return division._replace(edges=division.checked(edges)), None


def _infer_spaced(low: Spec, high: Spec, *, division: AxisBins) -> Spec:
    if low.shape or high.shape:
        raise ValueError(f"range must hold two numbers, not shapes {low.shape} and {high.shape}")
    return division._replace(range=(one_element(low)[()], one_element(high)[()] + 1)).spec(None)


def _spaced(backend: Backend, *ends: BackendArray, division: AxisBins) -> BackendArray:
    span = tuple(backend.fetch(end)[()] for end in ends)
    return backend.send(division._replace(range=span).of([]))


# The edges between two numbers that aren't known yet, or are on a GPU.
SPACED = Op("range", _infer_spaced, *on_both(_spaced))
