"""What an operation is, apart from any kind of array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int | None, ...]


class Spec(NamedTuple):
    """An array without its data. A dimension that isn't known yet is None."""

    shape: Shape
    dtype: np.dtype


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """One operation. Its functions take its arrays by position and its parameters by keyword.

    An optional array that was left out is None. The result is one array, or a tuple of them.
    """

    name: str
    # From a Spec per array to a Spec per result. It raises every error that needs no data.
    infer: Callable[..., Any]
    # On NumPy arrays. Like `cuda`, it is passed `out=` if the caller gave one.
    cpu: Callable[..., Any]
    # On views of device memory.
    cuda: Callable[..., Any]
    # `(upstream, result, *arrays, **params)` to a gradient, or None, per array. It is written in
    # ops, so it runs on every kind of array. Without one, the result is a constant.
    gradient: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return f"<op {self.name}>"
