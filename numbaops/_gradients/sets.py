"""The gradient rules of `unique` and its relatives: gradients go to first occurrences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.backends import cuda
from numbaops._calls.reductions.tasks import Task
from numbaops._calls.scans import Scan
from numbaops._core import dtypes
from numbaops._core.dispatch import apply
from numbaops._core.op import Op, Step
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, BackendArray
from numbaops._gradients import backward


def _place_on_cpu(
    values: np.ndarray, like: np.ndarray, places: np.ndarray, axis: int | None
) -> np.ndarray:
    result = np.zeros(like.shape, dtypes.native(like.dtype))
    target = result.reshape(-1) if axis is None else result
    target[(slice(None),) * (axis or 0) + (places,)] = values
    return result


def _checked(place: Callable[..., Any]) -> Callable[..., Any]:
    def run(
        values: BackendArray, like: BackendArray, places: BackendArray, *, axis: int | None
    ) -> BackendArray:
        # On a GPU, too few places would mean writing outside the result.
        if values.shape[axis or 0] != places.shape[0]:
            raise RuntimeError("the input of unique was modified before the backward pass")
        return place(values, like, places, axis)

    return run


# Zeros like the second array, with the first's items at the distinct places along `axis`.
PLACE = Op(
    "place",
    backward.like_second,
    _checked(_place_on_cpu),
    _checked(cuda.place),
    backward.final(1),
)


_ENDS = Scan(np.cumsum, lambda types: Task(types.make(Sum)))


def _again(step: Step, **wanted: bool) -> AnyArray:
    """The one extra result that is `wanted`, which the forward pass need not have asked for."""
    params = step.params | {"return_inverse": False, "return_counts": False} | wanted
    return apply(step.op, step.arrays, params)[1]


def _placed(step: Step, places: BackendArray) -> AnyArray:
    return backward.call(PLACE, step.upstream, *step.arrays, places, axis=step.params["axis"])


def _of_runs(step: Step) -> AnyArray:
    lengths = _again(step, return_counts=True)
    ends = backward.call(_ENDS, lengths, axis=0, dtype=dtypes.INT64)
    return _placed(step, backward.fused(np.subtract, dtypes.INT64, ends, lengths))


OF_VALUES = (lambda step: _placed(step, _again(step, return_index=True)),)
OF_RUNS = (_of_runs,)
