"""The singular values of matrices on the host, for the norms that need them."""

from typing import NoReturn

import numpy as np

from numbaops._core.op import Op, Spec, Step
from numbaops._core.types import AnyArray
from numbaops._gradients import backward


def _infer(a: Spec) -> Spec:
    *batch, rows, columns = a.shape
    count = None if rows is None or columns is None else min(rows, columns)
    return Spec((*batch, count), np.linalg.svdvals(np.ones((1, 1), a.dtype)).dtype)


def _gradient(upstream: np.ndarray, a: np.ndarray) -> np.ndarray:
    left, values, right = np.linalg.svd(a, full_matrices=False)
    # A singular value has a kink at zero, as `abs` has.
    return (left * np.where(values == 0, 0, upstream)[..., None, :]) @ right


def _refuse(*arrays: AnyArray) -> NoReturn:
    raise TypeError("singular values have no GPU kernel: move the matrix with numbaops.to_host")


def _rule(step: Step) -> AnyArray:
    return backward.call(_GRADIENT, step.upstream, *step.arrays)


_GRADIENT = Op("svdvals", backward.like_second, _gradient, _refuse, backward.final(2))
# They descend along the last axis, which takes the place of the matrices' two.
SINGULAR_VALUES = Op("svdvals", _infer, np.linalg.svdvals, _refuse, (_rule,))
