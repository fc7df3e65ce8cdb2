"""A reducer as one call uses it: with its settings, and with what to say of its flags."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls import alerts
from numbaops._core import dtypes
from numbaops._core.fold import EMPTY, SUSPECT
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import Peak


class Types(NamedTuple):
    """What decides a reducer's code."""

    source: np.dtype
    result: np.dtype
    skip_nan: bool
    masked: bool
    second: np.dtype | None

    def make(self, kind: Callable[..., Reducer], **fields: Any) -> Reducer:
        """The reducer of class `kind` for these types, with `fields` added or replaced."""
        common = {name: getattr(self, name) for name in ("source", "result", "skip_nan", "masked")}
        return kind(**common | fields)


class Task(NamedTuple):
    """A reduction, ready for any back end."""

    reducer: Reducer
    settings: tuple[np.ndarray, ...] = ()
    # The warning to issue, or the error to raise, if some slice has too few values.
    if_empty: Exception | None = None

    def peak(self) -> Peak:
        """The reducer that explains a suspect result. It takes the array and the mask."""
        return Peak(self.reducer.source, dtypes.FLOAT64, self.reducer.skip_nan, self.reducer.masked)

    def report_empty(self, flags: int) -> None:
        """Warn or raise if a kernel's `flags` tell of a slice with too few values."""
        if flags & EMPTY and self.if_empty:
            if not isinstance(self.if_empty, Warning):
                raise type(self.if_empty)(*self.if_empty.args)
            alerts.warn(str(self.if_empty), type(self.if_empty))

    def report(
        self, flags: int, result: np.ndarray, peak: Callable[[], np.ndarray], method: str = "reduce"
    ) -> None:
        """Warn or raise for a kernel's `flags`. `peak` is called only if they call for it."""
        self.report_empty(flags)
        if flags & SUSPECT and all(map(np.isfinite, self.settings)) and alerts.wants_float_errors():
            alerts.report_float_errors(result, peak(), "divide" if flags & EMPTY else method)


def inputs(a: Any, where: Any, second: Any = None) -> list[Any]:
    """A reduction's arrays in the order in which its reducer takes them."""
    return [array for array in (a, second, where) if array is not None]
