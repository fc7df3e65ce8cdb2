"""The tally of `--profile`."""

import collections
import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from types import FrameType


class Profile:
    """What came to us and what stayed, by function."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.calls: collections.Counter[str] = collections.Counter()
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self.compiling: dict[str, float] = collections.defaultdict(float)
        self.reasons: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )

    def report(self, left_alone: Mapping[str, str]) -> str:
        """A table, with the functions that took us longest first."""
        labels = sorted({*self.calls, *self.reasons}, key=lambda x: (-self.seconds[x], x))
        rows = [("function", "ours", "seconds", "compiling", "stayed", "because")]
        for label in labels:
            reasons = self.reasons[label]
            why = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
            times = f"{self.seconds[label]:.3f}", f"{self.compiling[label]:.3f}"
            rows.append((label, str(self.calls[label]), *times, str(reasons.total()), why))
        width = max(len(row[0]) for row in rows)
        lines = [
            f"{label:{width}}{''.join(f'{cell:>11}' for cell in cells)}  {why}".rstrip()
            for label, *cells, why in rows
        ]
        lines.append(f"Compiling and loading kernels took {sum(self.compiling.values()):.2f} s.")
        return "\n".join([*lines, *[f"Left alone: {x}, as {y}" for x, y in left_alone.items()]])


active: Profile | None = None


@contextlib.contextmanager
def counted(label: str) -> Iterator[None]:
    """Count the block as a call that came to us, unless it raises."""
    if (profile := active) is None:
        yield
        return
    from numbaops._cpu.compile import jit

    start, compiled = time.perf_counter(), jit.seconds_spent()
    yield
    seconds, compiling = time.perf_counter() - start, jit.seconds_spent() - compiled
    with profile.lock:
        profile.calls[label] += 1
        profile.seconds[label] += seconds - compiling
        profile.compiling[label] += compiling


def declined(label: str, reason: str, caller: FrameType | None) -> None:
    """Count a call that stayed, unless it is only a step of another of NumPy's."""
    is_step = caller and str(caller.f_globals.get("__name__")).startswith("numpy.")
    if (profile := active) and not is_step:
        with profile.lock:
            profile.reasons[label][reason] += 1
