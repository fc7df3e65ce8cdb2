"""Integer labels as their own codes, before anyone has read them all."""

from numbaops._calls.common.backends import cpu
from numbaops._core.dispatch import handler_of
from numbaops._core.group_codes import Coded
from numbaops._core.types import AnyArray

# With fewer labels, a pass to find their range takes no longer than guessing it.
_FEWEST_LABELS = 1 << 16


def guessed(labels: AnyArray, lowest: int | None = None) -> Coded | None:
    """Many host integers with a guess at their range, which starts at `lowest` or above.

    A fold by label then finds which of them occur in its own pass. None for other labels.
    """
    if (handler := handler_of(labels)) and handler.stood_for:
        return guessed(handler.stood_for(labels), lowest)
    if handler or labels.dtype.kind not in "iu" or labels.size < _FEWEST_LABELS:
        return None
    if not (guess := cpu.likely_range(labels)):
        return None
    start = guess.start if lowest is None else max(guess.start, lowest)
    return Coded(labels, guess.stop - start, start, is_guess=True) if start < guess.stop else None
