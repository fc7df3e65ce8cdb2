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


@dataclass(eq=False, repr=False)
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
    # A rule for each leading array, or None where the result is constant in that array.
    gradients: "tuple[Rule | None, ...]" = ()
    # How many of the leading results have a gradient. The others are constants.
    differentiable: int = 1
    # Whether it is a gradient's formula or the instruction of the same name, and so can be fused.
    is_elementwise: bool = False
    # The positions of the arrays whose values it never reads, which needn't be computed for it.
    shape_only: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class Step(NamedTuple):
    """A call as its backward pass sees it, from one of its results."""

    op: Op
    arrays: tuple[Any, ...]
    params: dict[str, Any]
    result: Any
    # The gradient that arrives at the result.
    upstream: Any
    # Which of the arrays it is passed on to.
    position: int
    # Which of the op's results this is.
    number: int = 0


# Gives that array's gradient, which may still be broadcast and of another type, or None for zero.
# It is written in ops, so it runs on every kind of array.
Rule = Callable[[Step], Any]
