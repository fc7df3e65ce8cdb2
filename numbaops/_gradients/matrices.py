"""The gradient rule of a statistic of every pair of rows."""

from typing import cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.reductions.matrices import PairMatrix, arranged, pairs_of_rows
from numbaops._core import dtypes
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Step
from numbaops._core.reducers.fits import Statistic, StatisticGradient
from numbaops._core.reducers.gradients import SummedGradient
from numbaops._core.types import AnyArray, Argument, BackendArray
from numbaops._gradients import backward


def _backward(
    backend: Backend, upstream: BackendArray, a: BackendArray, plain: PairMatrix, **params: Argument
) -> BackendArray:
    """Sum each pair's gradient in its first row over the second row, without storing them all."""
    statistic, settings, _ = plain.task(a.dtype, **params)
    fold = StatisticGradient(cast(Statistic, statistic))
    (x, y), last = pairs_of_rows(backend, a), len(a.shape)
    shared = backend.results(fold, [x, y], settings, (last,), True)
    # A row is the first of one pair and the second of its mirror image, which has the same result.
    mirrored = arranged(backend, upstream, -1, -2)
    both = backend.evaluate(Formula(np.add, dtypes.FLOAT64), upstream, mirrored)
    inputs = [x, arranged(backend, both, -2, -1, None), shared[0], y, *shared[1:]]
    summed = SummedGradient(dtypes.FLOAT64, dtypes.native(a.dtype), gradient=fold)
    return backend.results(summed, inputs, (), (last - 1,))[0]


BACKWARD = Op("matrix_gradient", backward.like_second, *on_both(_backward), backward.final(2))


def of_matrix(step: Step) -> AnyArray:
    """The rule of a `PairMatrix`."""
    return backward.call(BACKWARD, step.upstream, *step.arrays, plain=step.op, **step.params)
