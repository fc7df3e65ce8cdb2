"""Integer labels as their own codes, before anyone has read them all."""

from numbaops._calls.common.backends import cpu
from numbaops._core.dispatch import handler_of
from numbaops._core.group_codes import Coded
from numbaops._core.types import AnyArray

# With fewer labels, a pass to find their range takes no longer than guessing it.
_FEWEST_LABELS = 1 << 16
_ANY_INTEGER = range(-(1 << 63), 1 << 64)


def guessed(labels: AnyArray, within: range = _ANY_INTEGER) -> Coded | None:
    """Many host integers with a guess at their range, which lies `within` another.

    A fold by label then finds which of them occur in its own pass. None for other labels.
    """
    if (handler := handler_of(labels)) and handler.stood_for:
        return guessed(handler.stood_for(labels), within)
    if handler or labels.dtype.kind not in "iu" or labels.size < _FEWEST_LABELS:
        return None
    if not (guess := cpu.likely_range(labels)):
        return None
    start, stop = max(guess.start, within.start), min(guess.stop, within.stop)
    return Coded(labels, stop - start, start, is_guess=True) if start < stop else None
