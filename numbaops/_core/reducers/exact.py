"""`min_count` on 64-bit integers, whose results must become float64 to have a NaN."""

from dataclasses import dataclass
from typing import Any

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.reducers.sums import MinCount


@dataclass(frozen=True, kw_only=True)
class ExactMinCount(MinCount):
    """As `MinCount`, but a result that float64 may have rounded counts as no result.

    It is flagged as a slice without values is, so every back end can raise the task's error.
    """

    def warning_flags(self, state: State, *settings: Any) -> tuple[Any, Any]:
        is_rounded = abs(self.finish(state, *settings)) >= float(dtypes.EXACT_BELOW)
        return is_rounded, super().warning_flags(state, *settings)[1]
