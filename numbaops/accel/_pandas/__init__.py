"""pandas' functions that are diverted.

Most are private functions through which many methods pass, so labels stay pandas' business.

- `reductions` answers for a block of columns, and `groups` for a group-by.
- `windows` reads `rolling`, `expanding` and `ewm`, and `window_statistics` computes them.
- `keys` factorises, searches and sorts numbers, and `text` does that for Arrow's strings.
- `common` says which arrays we take.
"""

import functools
import math
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from numbaops._core.types import Argument
from numbaops.accel._declining import SMALL
from numbaops.accel._gates import Target

# The conventions of pandas' compiled loops, such as the skewness of equal values, change between
# minor versions, and no fingerprint of its Python code can see that.
KNOWN_VERSION = "3.1"

# From a call's arguments to the elementwise passes over the data that pandas would take as long as,
# if our answer is pandas' to the bit, and otherwise to 0.
_Passes = Callable[[Mapping[str, Argument]], int]
_ARRAYS = np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray


def _size(subject: Argument) -> int:
    """The size of an array, a table or a window's table, or the largest among several."""
    if type(subject) in (tuple, list):
        return max(map(_size, subject), default=0)
    if isinstance(subject, pd.core.window.rolling.BaseWindow):
        subject = subject._selected_obj
    return math.prod(subject.shape) if isinstance(subject, _ARRAYS) else 0


def screen(subject: Argument, min_size: int) -> str | None:
    """The reason, if any, to decline the data by its size."""
    return SMALL if _size(subject) < max(min_size, 1) else None


def _rounded(values: Mapping[str, Argument]) -> int:
    return 0


def _hashing(values: Mapping[str, Argument]) -> int:
    return 30


def _sorting(values: Mapping[str, Argument]) -> int:
    return 100


def _extreme(values: Mapping[str, Argument]) -> int:
    return 3


def _running(values: Mapping[str, Argument]) -> int:
    return 10 * (values["accum_func"].__name__ == "accumulate")


def _by_group(values: Mapping[str, Argument]) -> int:
    return {"rank": 200, "min": 5, "max": 5}.get(values["self"].how, 0)


def _in_windows(values: Mapping[str, Argument]) -> int:
    """Bounds that pandas has found can't be rehearsed, so those windows wait for their drafts."""
    window = values["self"]
    if type(window).__name__ != "Rolling" or type(window.window) is not int or window.closed:
        return 0
    return {"rank": 200, "min": 30, "max": 30, "count": 10}.get(values["name"], 0)


def _work(subject: str, passes: _Passes, values: Mapping[str, Argument]) -> int | None:
    return passes(values) * _size([values[x] for x in subject.strip("()").split(", ")]) or None


def _target(
    label: str, place: str, fingerprint: str, answer: str, subject: str, passes: _Passes = _rounded
) -> Target:
    module, path = place.split(":")
    where = f"pandas.{label}", f"pandas.core.{module}", path, f"_pandas.{answer}"
    work = functools.partial(_work, subject, passes)
    return Target(*where, subject, screen, work, fingerprint=fingerprint)


def _reduction(
    name: str, depth: int, wrapper: tuple[str, str], passes: _Passes = _rounded
) -> Target:
    """A reduction is diverted at one of its decorators, which lies `depth` wrappers down."""
    return _target(name, f"nanops:nan{name}" + ".__wrapped__" * depth, *wrapper, "values", passes)


_BOTTLENECK = "a520ea68", "reductions:reduce_before_bottleneck"
_ROWS = "c69d2a28", "reductions:reduce_before_rows"
_WINDOW, _ARROW = "window.rolling:BaseWindow", "arrays.arrow.array:ArrowExtensionArray"

_TARGETS = [
    *[_reduction(name, 1, _BOTTLENECK) for name in ("mean", "median", "std")],
    _reduction("var", 2, _BOTTLENECK),
    *[_reduction(name, 0, _BOTTLENECK, _extreme) for name in ("min", "max")],
    *[_reduction(name, 2, _ROWS) for name in ("sum", "skew", "kurt")],
    _target(
        "quantile",
        "array_algos.quantile:_nanquantile",
        "dc2bbd04",
        "reductions:quantiles",
        "values",
    ),
    _target("rank", "algorithms:rank", "fbcae5f8", "reductions:rank", "values", _sorting),
    _target(
        "cumulative",
        "nanops:na_accum_func",
        "4af8fc76",
        "reductions:accumulate",
        "values",
        _running,
    ),
    _target(
        "fill", "missing:pad_or_backfill_inplace", "7b872b06", "reductions:fill", "values", _extreme
    ),
    _target("DataFrame.corr", "frame:DataFrame.corr", "94c9c246", "reductions:matrix", "self"),
    _target("DataFrame.cov", "frame:DataFrame.cov", "dc5d9f53", "reductions:matrix", "self"),
    _target("Series.corr", "nanops:nancorr.__wrapped__", "5e36c629", "reductions:pair", "a"),
    _target("Series.cov", "nanops:nancov.__wrapped__", "7d62a638", "reductions:pair", "a"),
    _target("window", f"{_WINDOW}._apply", "3c3636ce", "windows:apply", "self", _in_windows),
    _target(
        "window.cov, corr",
        f"{_WINDOW}._apply_pairwise",
        "2ef5bb3c",
        "windows:apply_pairwise",
        "(target, other)",
    ),
    _target(
        "groupby",
        "groupby.ops:WrappedCythonOp._call_cython_op",
        "06b85ac2",
        "groups:operate",
        "values",
        _by_group,
    ),
    _target(
        "factorize",
        "algorithms:factorize_array",
        "5d08eafc",
        "keys:factorize_array",
        "values",
        _hashing,
    ),
    _target("factorize", "algorithms:factorize", "e2825e49", "text:factorize", "values", _hashing),
    _target(
        "factorize", f"{_ARROW}.factorize", "2416f1b1", "text:factorize_array", "self", _hashing
    ),
    _target("unique", "algorithms:unique_with_mask", "72067c7f", "keys:unique", "values", _hashing),
    _target(
        "value_counts",
        "algorithms:value_counts_arraylike",
        "f60772e3",
        "keys:value_counts",
        "values",
        _hashing,
    ),
    _target(
        "duplicated", "algorithms:duplicated", "e21951f4", "keys:duplicated", "values", _hashing
    ),
    _target(
        "duplicated",
        "frame:DataFrame.duplicated",
        "30a5f61c",
        "keys:duplicated_rows",
        "self",
        _hashing,
    ),
    _target("isin", "algorithms:isin", "460cdf74", "keys:isin", "comps", _hashing),
    _target(
        "merge",
        "reshape.merge:_factorize_keys",
        "7d3a7c77",
        "keys:factorize_keys",
        "(lk, rk)",
        _hashing,
    ),
    _target("argsort", "sorting:nargsort", "ac564d03", "keys:argsort", "items", _sorting),
    _target(
        "lexsort", "sorting:lexsort_indexer", "f4212a0e", "keys:lexsort_indexer", "keys", _sorting
    ),
]

TARGETS = _TARGETS if pd.__version__.startswith(f"{KNOWN_VERSION}.") else []
if not TARGETS:
    _message = (
        f"numbaops.accel leaves alone pandas {pd.__version__}, as it knows only {KNOWN_VERSION}"
    )
    warnings.warn(_message, RuntimeWarning, stacklevel=1)
