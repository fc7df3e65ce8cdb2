"""Leaving a call or a statement to its library, and the reasons that gates and sites share."""

import functools
import sys
from time import perf_counter  # Bound now, so that a program's tests may replace the clock.
from types import FrameType

SMALL = "under min_size"
COMPILING = "its kernel was being compiled"
TOO_LITTLE_WORK = "too little work so far to repay loading the kernels"
AS_QUICK = "NumPy is as quick here"
REFUSED = "NumPy warns or raises here, or no kernel takes these dtypes or layouts"

# Where NumPy's answer is ours to the bit, a kernel needs so many passes over `min_size` elements
# to repay its fixed cost.
LEAST_PASSES = 5
# A statement may hold about so much more memory than NumPy would, if that saves time.
SPARE_BYTES = 1 << 28
# Importing the kernels takes about as long as so many elementwise passes over `min_size` elements.
_PASSES_TO_LOAD = 1000

# The packages whose code an attempt runs.
_LIBRARIES = {"numbaops", "numpy", "xarray", "pandas", "dask", "flox", "astropy", "scipy"}
_LIBRARIES |= sys.stdlib_module_names
_PAUSE_SHARE, _PAUSE_FACTOR = 0.25, 20

# Once an import of ours has failed, this is the reason for declining everything.
import_failure = ""
_work_seen = 0.0


class Declined(Exception):
    """Says why a call stays with its own library."""


class Pause:
    """Spaces out attempts that keep being declined, so that they cost a small share of the time."""

    def __init__(self) -> None:
        self.until = 0.0
        # When the present series of declined attempts began, or 0 after a success.
        self.since = 0.0

    def is_on(self) -> bool:
        """Whether it is too early for another attempt."""
        return bool(self.since) and perf_counter() < self.until

    def extend(self, wasted_seconds: float = 0.0) -> None:
        """Wait for a share of the series so far, and for a multiple of any time that was wasted."""
        now = perf_counter()
        self.since = self.since or now
        self.until = now + max(_PAUSE_SHARE * (now - self.since), _PAUSE_FACTOR * wasted_seconds)


def give_up(error: ImportError | AttributeError) -> None:
    """Decline all later work, since the kernels can't be imported. Re-raises any other error.

    An import raises `AttributeError` if the program has its own module under a standard name.
    """
    global import_failure
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_name != "<module>":
        entry = entry.tb_next
    if not (entry or isinstance(error, ImportError)):
        raise error
    import_failure = f"an import failed: {error}"


def is_worth_loading(work: float, min_size: int) -> bool:
    """Count work that a library could do as well, and tell whether the total repays our imports."""
    global _work_seen
    _work_seen += work
    return _work_seen >= _PASSES_TO_LOAD * min_size or "numbaops.accel._attempts" in sys.modules


def is_programs_error(error: Exception) -> bool:
    """Whether the program's own code raised it, as a signal handler may during an attempt."""
    entry = error.__traceback__
    while entry and str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        entry = entry.tb_next
    return entry is not None


def is_called_by_us(frame: FrameType | None, *, directly: bool = False) -> bool:
    """Whether our own code or Numba's compiler makes the call, by default however indirectly."""
    while frame:
        if _is_ours(str(frame.f_globals.get("__name__"))):
            return True
        frame = None if directly else frame.f_back
    return False


@functools.cache
def _is_ours(module: str) -> bool:
    package, _, rest = module.partition(".")
    return package == "numba" or (package == "numbaops" and rest != "accel._runner")
