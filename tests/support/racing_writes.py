"""Calls whose input is rewritten between two of their kernels, as another thread might do.

`test_rewriting` runs this in a process of its own, since a fault here kills the process.
"""

import contextlib
import functools
import warnings

import numpy as np

import numbaops as nbo
from numbaops._core import plans
from numbaops._cpu.compile import jit
from numbaops._cpu.threads import pool

SIZE = 150_000
_rng = np.random.default_rng(0)
_PLACES = np.arange(SIZE)
_ROWS, _FLOATS = np.ones((4, SIZE)), _rng.standard_normal(SIZE)

# Each is replaced by each of the others. They differ in runs, range, order, zeros and gaps.
LABELS = {
    "short runs": _PLACES // 10 % 12,
    "long runs": _PLACES * 12 // SIZE,
    "wide range": _rng.integers(600, 50_000, SIZE) * 2,
}
INTEGERS = {
    "sorted": _PLACES // 3,
    "wide range": LABELS["wide range"],
    "far apart": _rng.integers(1 << 24, size=SIZE),
    "constant": np.full(SIZE, 700),
}
# A sample underestimates a long tail, so its hash table fills up and some keys are read again.
HASHED = {"long tail": _rng.zipf(1.3, SIZE) << 20, "constant": INTEGERS["constant"]}
REALS = {
    "distinct": _FLOATS,
    "zeros and gaps": np.where(_PLACES % 3, np.floor(_FLOATS), np.nan),
    "all gaps": np.full(SIZE, np.nan),
}


def _indices(places, count):
    assert 0 <= places.min() <= places.max() < count


def _unique(x, **options):
    values, first, codes, counts = nbo.unique(x, True, True, True, **options)
    _indices(first, x.size)
    _indices(codes, len(values))
    _indices(counts, x.size + 1)


def _consecutive(x):
    values, codes, counts = nbo.unique_consecutive(x, return_inverse=True, return_counts=True)
    _indices(codes, len(values))
    _indices(counts, x.size + 1)


def _ranks(x):
    assert not (nbo.nanrankdata(x) > x.size).any()


def _by_time(x):
    for function in (nbo.move_mean, nbo.move_median):
        with contextlib.suppress(ValueError):
            function(_FLOATS, 50, x=x, center=True)


CALLS = {
    "windows by time": (INTEGERS, _by_time),
    "sums of rows by label": (LABELS, lambda x: nbo.reduce_by(_ROWS, x, "sum", axis=1)),
    "sums of columns by label": (LABELS, lambda x: nbo.reduce_by(_ROWS.T.copy(), x, "sum", axis=0)),
    "medians by label": (LABELS, lambda x: nbo.reduce_by(_FLOATS, x, "median")),
    "distinct values by label": (LABELS, lambda x: nbo.reduce_by(_FLOATS, x, "nunique")),
    "unique": (INTEGERS, _unique),
    "unique in first-seen order": (INTEGERS, lambda x: _unique(x, sorted=False)),
    "unique by hashing": (HASHED, _unique),
    "unique by hashing in first-seen order": (HASHED, lambda x: _unique(x, sorted=False)),
    "unique with NaNs apart": (REALS, lambda x: _unique(x, equal_nan=False, sorted=False)),
    "unique_consecutive": (INTEGERS, _consecutive),
    "index_in": (INTEGERS, lambda x: _indices(nbo.index_in(x, x) + 1, x.size + 1)),
    "bincount": (INTEGERS, nbo.bincount),
    "histogram": (INTEGERS, nbo.histogram),
    "lexsort": (INTEGERS, lambda x: _indices(nbo.lexsort((x[::-1], x)), x.size)),
    "sort": (REALS, nbo.sort),
    "ranks": (REALS, _ranks),
    "quantiles": (REALS, lambda x: nbo.nanquantile(x, np.linspace(0, 1, 21))),
}


class Rewriter:
    """Stands in for the pool's launcher, and rewrites an array after so many launches."""

    def __init__(self, launch):
        self._launch, self.left, self.array, self.values = launch, -1, None, None

    def __call__(self, *arguments):
        flags = self._launch(*arguments)
        self.left -= 1
        if self.left == 0:
            self.array[:] = self.values
        return flags


@functools.wraps(np.empty)
def _poisoned(*arguments, allocate=np.empty, **options):
    """As `np.empty`, with bytes that make a position far outside any array."""
    array = allocate(*arguments, **options)
    array.ravel("K").view(np.uint8)[:] = 0x41
    return array


def check(name, rewriter):
    """Rewrite the input after each launch in turn. The call must end, in a result or one error."""
    (inputs, call), most = CALLS[name], 0
    for before in inputs.values():
        for after in [x for x in inputs.values() if x is not before]:
            for launches in range(1, 100):
                rewriter.left, rewriter.array, rewriter.values = launches, before.copy(), after
                try:
                    call(rewriter.array)
                except RuntimeError as error:
                    if "modified while it was being read" not in str(error):
                        raise
                if rewriter.left >= 0:
                    break
                most = max(most, launches)
    assert most, "no input was rewritten before the call's last kernel"


def main(names=CALLS):
    warnings.simplefilter("ignore")
    rewriter = Rewriter(pool.launcher())
    pool.launcher, np.empty, jit.drafting = lambda: rewriter, _poisoned, True
    plans.forget()
    for name in names:
        print(name, flush=True)
        check(name, rewriter)
