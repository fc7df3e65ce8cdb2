"""The statistics by label of `scipy.ndimage`, for a list of labels."""

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._core.group_codes import Coded
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.types import Argument
from numbaops.accel import _value_checks
from numbaops.accel._answering import fused, plain_array
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import guards

_INTEGERS = "bBhHiIlq"


class _Regions:
    """Values, their labels from 0 to `count` - 1, and the labels that were asked for."""

    def __init__(self, values: Argument, accepted: str, labels: Argument, index: Argument) -> None:
        if labels is None or np.ndim(index) != 1:
            raise Declined("a single region, which comes to us as NumPy's call")
        self.values, self.labels = plain_array(values, accepted), plain_array(labels, _INTEGERS)
        index = plain_array(np.asarray(index), _INTEGERS).astype(np.intp)
        if self.labels.shape != self.values.shape or not (
            self.values.dtype.isnative and self.labels.dtype.isnative
        ):
            raise Declined("labels of another shape, or another byte order")
        self.count = int(public_function("max")(self.labels)) + 1
        # SciPy adds 2 to the largest label, in the labels' own type.
        most = min(self.labels.size, np.iinfo(self.labels.dtype).max - 2)
        if public_function("min")(self.labels) < 0 or self.count - 1 > most:
            raise Declined("labels that are negative or very large")
        # The last place in each table belongs to no region.
        self.places = np.where((index >= 0) & (index < self.count), index, self.count)

    def sums(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The total weight, or else the size, of each label and of one more."""
        weights = None if weights is None else weights.ravel()
        return public_function("bincount")(self.labels.ravel(), weights, minlength=self.count + 1)

    def extremes(self, *, largest: bool) -> np.ndarray:
        """The same for an extreme, with 0 where there are no members. The labels serve as codes."""
        fold = Extreme(self.values.dtype, self.values.dtype, largest=largest)
        coded = Coded(self.labels.ravel(), self.count + 1)
        table = cpu.results_by(fold, [self.values.ravel()], (), (0,), coded)[1]
        table[self.sums() == 0] = 0
        return table

    def positions(self, extremes: np.ndarray) -> np.ndarray:
        """Where each region has its extreme. SciPy's choice among ties follows an unstable sort."""
        found = np.flatnonzero(fused((np.equal, 0, 1), self.values, extremes.take(self.labels)))
        owners = self.labels.flat[found]
        if (np.bincount(owners, minlength=self.count + 1)[self.places] > 1).any():
            raise Declined("an extreme that occurs twice")
        table = np.zeros(self.count + 1, int)
        table[owners] = found
        return table[self.places]


def sums(
    input: Argument, labels: Argument, index: Argument, centered: bool
) -> tuple[np.ndarray, ...]:
    """Each region's size and sum, and if `centered` its sum of squared deviations."""
    regions = _Regions(input, "fd?L" + _INTEGERS, labels, index)
    tables = [regions.sums(), regions.sums(regions.values)]
    if centered:
        # SciPy warns of a label without members, even if it wasn't asked for.
        with raising_float_errors():
            means = tables[1][:-1] / tables[0][:-1]
        squares = fused(
            (np.square, (np.subtract, 0, 1)), regions.values, means.take(regions.labels)
        )
        tables.append(regions.sums(squares))
    return tuple(table[regions.places] for table in tables)


def order_statistics(
    input: Argument, labels: Argument, index: Argument, find_median: bool, **wanted: bool
) -> list[np.ndarray]:
    """The extremes, their positions and the medians that are wanted, in SciPy's order."""
    regions = _Regions(input, "fdbBhHiI" if find_median else "fdL" + _INTEGERS, labels, index)
    if _value_checks.has_nan(regions.values):
        raise Declined("a NaN")
    results = []
    for name in "min", "max":
        if wanted[f"find_{name}"] or wanted[f"find_{name}_positions"]:
            extremes = regions.extremes(largest=name == "max")
            if wanted[f"find_{name}"]:
                results.append(extremes[regions.places])
                guards.check_zeros(regions.values, results[-1])
            if wanted[f"find_{name}_positions"]:
                results.append(regions.positions(extremes))
    if find_median:
        # For a label without members SciPy gives a value of another region.
        if not regions.sums()[regions.places].all():
            raise Declined("a label without members")
        guards.check_interpolation(regions.values)
        groups = np.arange(regions.count)
        medians = public_function("reduce_by")(
            regions.values, regions.labels, "median", groups=groups, fill_value=0
        )
        results.append(medians.values[regions.places])
        guards.check_zeros(regions.values, results[-1])
    return results
