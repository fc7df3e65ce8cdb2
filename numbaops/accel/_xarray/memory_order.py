"""The memory order that xarray's results have, which depends on the helper library that ran."""

from collections.abc import Sequence

import numpy as np

from numbaops._core.types import AnyArray


def axes_of(array: AnyArray) -> list[int]:
    """Its axes from the outermost in memory to the innermost."""
    if not isinstance(array, np.ndarray):
        return list(range(np.ndim(array)))
    return sorted(range(array.ndim), key=lambda k: -abs(array.strides[k]))


def arranged(values: AnyArray, axes: Sequence[int] | None = None) -> AnyArray:
    """An array in memory with its axes in this order, or in C order. It may be a copy."""
    if not isinstance(values, np.ndarray) or values.ndim < 2:
        return values
    if axes is None:
        return np.ascontiguousarray(values)
    return np.ascontiguousarray(values.transpose(axes)).transpose(np.argsort(axes))


def like_gufunc(values: AnyArray, source: AnyArray, axis: int) -> AnyArray:
    """As numbagg's windows and fills lay it out: like the source, but with `axis` innermost."""
    axis %= source.ndim
    return arranged(values, [*[k for k in axes_of(source) if k != axis], axis])
