"""Integer group codes, which are the form in which kernels take labels."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from numbaops._core.types import BackendArray

PRESENT = "present"


@dataclass(eq=False, slots=True)
class Coded:
    """An element is in the group `code - offset`, or in none unless that is in `range(count)`.

    `codes` is an integer array on the back end's device, in any layout, with the shape of the
    reduced axes in ascending order. With `offset`, dense integer labels serve as they are.
    """

    codes: BackendArray
    count: int
    offset: int = 0
    # What a back end has worked out from the codes, and can use again for other arrays.
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    # Whether the range is a guess at that of the codes. Only the CPU's `results_by` takes one, for
    # a single slice. It gives results for the groups that have members, and leaves their numbers in
    # `memo[PRESENT]`. It raises `WrongGuess` if some code is outside the range.
    is_guess: bool = False


class WrongGuess(Exception):
    """A code lay outside the range that was guessed. The caller that guessed catches it."""
