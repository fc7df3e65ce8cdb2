"""The large arrays that a fused function names as globals or closes over.

They are deferred as its arguments are. So their own arithmetic is fused, and a write to them
through those names is seen.
"""

import gc
import types
from collections.abc import Mapping

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion import calls, reachability
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.reachability import Survey


class Captured:
    """Those of one call."""

    def __init__(self, function: object) -> None:
        # The arrays by their ids, and the cells that hold some of them.
        self.arrays: dict[int, np.ndarray] = {}
        self._cells: dict[int, np.ndarray] = {}
        if type(function) is not types.FunctionType:
            return
        reading = reachability.reading_of(function.__code__)
        if reading.listing.needs_own_globals:
            return
        for value in map(function.__globals__.get, reading.globals):
            self._add(value)
        for cell in () if reading.listing.needs_own_cells else function.__closure__ or ():
            # An empty cell has no referent.
            for value in filter(self._add, gc.get_referents(cell)):
                self._cells[id(cell)] = value

    @property
    def ids(self) -> set[int]:
        """Those of the arrays and the cells."""
        return {*self.arrays, *self._cells}

    def deferred(self, handles: Mapping[int, Deferred], survey: Survey) -> dict[int, Deferred]:
        """The handle for each of the `ids` that the function is to get one for."""
        found = {key: handles[key] for key in self.arrays if key in handles}
        for key, array in self._cells.items():
            # Other code that has the cell may put another value in it.
            if survey.is_complete and key not in survey.seen and id(array) in handles:
                found[key] = handles[id(array)]
        return found

    def _add(self, value: Argument) -> bool:
        if is_large := calls.is_large(value):
            self.arrays[id(value)] = value
        return is_large
