"""`--profile`: where the time went, and why what stayed out of our reach did.

A thread samples the stack of the main thread. Gates and sites add their reasons for declining.
"""

import collections
import linecache
import os
import sys
import threading
import time
from collections.abc import Mapping
from types import FrameType

from numbaops.accel import _advice, _frames

# The label of all the program's own statements.
STATEMENTS = "arithmetic and indexing"

_SECONDS_BETWEEN_SAMPLES = 0.002
# The most rows in each table, and the least share of the time for a line to be listed.
_MOST_ROWS, _LEAST_SHARE = 10, 0.01

# A file and a line of the program.
_Line = tuple[str, int]


class Profile:
    """The calls that came to us and those that stayed, and the samples of the main thread."""

    def __init__(self) -> None:
        self.lock, self.start = threading.Lock(), time.perf_counter()
        self.calls: collections.Counter[str] = collections.Counter()
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self.compiling = self.in_numbaops = 0.0
        self.reasons: dict[str, collections.Counter[str]] = collections.defaultdict(
            collections.Counter
        )
        # By line and by the library call on it: the depth, label and reason of what was declined.
        self.declined_at: dict[tuple[_Line, str], tuple[int, str, str]] = {}
        # The seconds that were sampled outside numbaops, by line and by the library call on it.
        self.elsewhere: dict[tuple[_Line, str], float] = collections.defaultdict(float)

    def count(self, label: str | None, seconds: float, compiling: float) -> None:
        """Add an attempt's time, of which some went on compiling. One that failed has no label."""
        with self.lock:
            self.compiling += compiling
            if label:
                self.calls[label] += 1
                self.seconds[label] += seconds - compiling

    def start_sampling(self) -> None:
        """Sample the calling thread until the process ends."""
        arguments = (threading.get_ident(),)
        threading.Thread(None, self._sample, "numbaops-profile", arguments, daemon=True).start()

    def _sample(self, thread: int) -> None:
        last = time.perf_counter()
        while True:
            time.sleep(_SECONDS_BETWEEN_SAMPLES)
            # C code may hold the GIL for long, so a sample stands for all the time since the last.
            last, seconds = (now := time.perf_counter()), now - last
            line, modules, call = _locate(sys._current_frames().get(thread))
            with self.lock:
                if "numbaops" in modules:
                    self.in_numbaops += seconds
                elif line:
                    self.elsewhere[line, call] += seconds

    def report(self, left_alone: Mapping[str, str]) -> str:
        """The totals, what we answered, and the costliest lines that stayed."""
        with self.lock:
            wall = time.perf_counter() - self.start
            ours = min(self.in_numbaops, wall)
            share = f"{ours:.2f} s ({ours / wall:.0%})"
            text = [
                f"The program took {wall:.2f} s, {share} of it in numbaops.",
                f"That includes {self.compiling:.2f} s of compiling and loading kernels.",
            ]
            if self.calls:
                text += ["", "Answered by numbaops:"]
            for label in sorted(self.calls, key=lambda x: -self.seconds[x])[:_MOST_ROWS]:
                text.append(f"{self.seconds[label]:8.2f} s  {label}, {self.calls[label]} times")
            rows = sorted(self.elsewhere.items(), key=lambda row: -row[1])[:_MOST_ROWS]
            if rows := [row for row in rows if row[1] >= _LEAST_SHARE * wall]:
                text += ["", "The costliest lines that stayed out of its reach:"]
            for (line, call), seconds in rows:
                source = linecache.getline(*line).strip()
                place = f"{os.path.basename(line[0])}:{line[1]}"
                text.append(f"{seconds:8.2f} s {seconds / wall:4.0%}  {place}  {source[:70]}")
                _, label, reason = self.declined_at.get((line, call), (0, "", ""))
                advice = _advice.explain(call, source, label, reason)
                text += [" " * 17 + sentence for sentence in advice]
        return "\n".join([*text, *[f"Left alone: {x}, as {y}" for x, y in left_alone.items()]])


active: Profile | None = None


def declined(label: str, reason: str, caller: FrameType | None) -> None:
    """Record why a call or a statement stayed.

    Within a library's call, the outermost that was declined is the one that explains it.
    """
    if (profile := active) is None:
        return
    line, packages, call = _locate(sys._getframe())
    call, depth = "" if call.startswith("numbaops.") else call, len(packages)
    with profile.lock:
        if not (caller and str(caller.f_globals.get("__name__")).startswith("numpy.")):
            profile.reasons[label][reason] += 1
        if line and depth <= profile.declined_at.get((line, call), (depth,))[0]:
            profile.declined_at[line, call] = depth, label, reason


def _locate(frame: FrameType | None) -> tuple[_Line | None, list[str], str]:
    """The program's innermost line, the package of each frame in it, and what it called."""
    packages: list[str] = []
    call = ""
    while frame:
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        package = module.partition(".")[0]
        if package != "numbaops" and _frames.is_programs(code.co_filename):
            return (code.co_filename, frame.f_lineno or code.co_firstlineno), packages, call
        # Another library's import runs inside our watch for it.
        if not module.endswith(("._core.imports", ".accel._runner")):
            packages.append(package)
        call, frame = f"{module}.{code.co_qualname}", frame.f_back
    return None, packages, call
