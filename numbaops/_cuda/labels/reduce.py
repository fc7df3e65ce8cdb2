"""The choice of a method for a fold by label."""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core.fold import EMPTY, Fold
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.types import BackendArray
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand
from numbaops._cuda.labels import lists, tables
from numbaops._cuda.labels.job import Job
from numbaops._cuda.reductions import reduce


def results_by(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    coded: Coded,
    *,
    checked: bool = False,
) -> tuple[BackendArray, ...]:
    """The flags, and then the results of each group. See `Backend.results_by`.

    Only if `checked` does this wait for the results, and flag `EMPTY`.
    """
    fold = reduce.Checked(overflow_safe(fold)) if checked else overflow_safe(fold)
    job = Job(fold, inputs, settings, axes)
    if not math.prod(job.grouped(coded.count)):
        found = job.outputs(coded.count)
    else:
        found = (tables if tables.suits(job, coded.count) else lists).results(job, coded)
    every = tuple(range(len(found[0].shape)))
    is_empty = checked and arrays.download(*reduce.results(reduce.ANY, [found.pop()], (), every))
    return EMPTY if is_empty else 0, *found
