"""pandas' functions that are diverted.

Most are private functions through which many methods pass, so labels stay pandas' business.

- `reductions` answers for a block of columns, `pairs` for two, and `groups` for a group-by.
- `windows` reads `rolling`, `expanding` and `ewm`, and `window_statistics` computes them.
- `keys` factorises and searches numbers, and `arrow` does that for Arrow's strings.
- `merges` and `sorts` match and order rows by either kind of key.
- `common` says which arrays we take, and `fingerprints` which code we know.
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
from numbaops.accel._pandas.fingerprints import FINGERPRINTS

# The conventions of pandas' compiled loops, such as the skewness of equal values, change between
# minor versions, and no fingerprint of its Python code can see that.
KNOWN_VERSIONS = "2.3", "3.0", "3.1"
VERSION = ".".join(pd.__version__.split(".")[:2])

# From a call's arguments to the elementwise passes over the data that pandas would take as long as,
# if our answer is pandas' to the bit, and otherwise to 0.
_Passes = Callable[[Mapping[str, Argument]], int]
# From this much work on, pandas takes longer than our drafts do, even with the time to make them.
_WORTH_DRAFTS = 1e8
_ARRAYS = np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray


def _size(subject: Argument) -> int:
    """The size of an array, a table, or that of a window or group-by, or the larger of a pair."""
    if type(subject) in (tuple, list):
        return max(map(_size, subject[:2]), default=0)
    if isinstance(subject, pd.core.groupby.GroupBy):
        subject = subject.obj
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


def _scanning(values: Mapping[str, Argument]) -> int:
    return 3


def _searching(values: Mapping[str, Argument]) -> int:
    return 10


def _running(values: Mapping[str, Argument]) -> int:
    return 10 * (values["accum_func"].__name__ == "accumulate")


def _by_group(values: Mapping[str, Argument]) -> int:
    return {"rank": 200, "min": 5, "max": 5, "idxmin": 5, "idxmax": 5}.get(values["self"].how, 0)


def _in_windows(values: Mapping[str, Argument]) -> int:
    """Bounds that pandas has found can't be rehearsed, so those windows wait for their drafts."""
    window = values["self"]
    if type(window).__name__ != "Rolling" or type(window.window) is not int or window.closed:
        return 0
    return {"rank": 200, "min": 30, "max": 30, "count": 10}.get(values["name"], 0)


def _work(subject: str, passes: _Passes, values: Mapping[str, Argument]) -> int | None:
    """pandas' work if it should answer while our kernels compile, and otherwise None."""
    work = passes(values) * _size([values[x] for x in subject.strip("()").split(", ")])
    return work if 0 < work < _WORTH_DRAFTS else None


def _target(
    label: str,
    place: str,
    answer: str,
    subject: str = "values",
    passes: _Passes = _rounded,
    wrapper: str = "",
) -> Target:
    module, path = place.split(":")
    where = f"pandas.{label}", f"pandas.core.{module}", path, f"_pandas.{answer}"
    work = functools.partial(_work, subject, passes)
    known = FINGERPRINTS[wrapper or path.removesuffix(".__wrapped__")]
    return Target(*where, subject, screen, work, fingerprint=known, nests=True)


def _reduction(name: str, depth: int, wrapper: str, passes: _Passes = _rounded) -> Target:
    """A reduction is diverted at one of its decorators, which lies `depth` wrappers down."""
    place = f"nanops:nan{name}" + ".__wrapped__" * depth
    return _target(name, place, _ANSWERS[wrapper], "values", passes, wrapper)


_BOTTLENECK, _ROWS = "bottleneck_switch", "maybe_operate_rowwise"
_ANSWERS = {
    _BOTTLENECK: "reductions:reduce_before_bottleneck",
    _ROWS: "reductions:reduce_before_rows",
}
_WINDOW, _ARROW = "window.rolling:BaseWindow", "arrays.arrow.array:ArrowExtensionArray"
_QUANTILE = "_nanpercentile" if VERSION == "2.3" else "_nanquantile"
# pandas 3.1 has one more decorator on some reductions.
_EXTRA = int(VERSION >= "3.1")
# Older versions give 0 as the skewness or kurtosis of values that are small or nearly equal.
MOMENTS = ("skew", "kurt") if VERSION >= "3.1" else ()

_TARGETS = [
    *[_reduction(name, _EXTRA, _BOTTLENECK) for name in ("mean", "median", "std")],
    _reduction("var", 1 + _EXTRA, _BOTTLENECK),
    *[_reduction(name, 0, _BOTTLENECK, _scanning) for name in ("min", "max")],
    *[_reduction(name, 2, _ROWS) for name in ("sum", *MOMENTS)],
    *[
        _target(f"idx{x}", f"nanops:nanarg{x}", "reductions:position", "values", _scanning)
        for x in ("min", "max")
    ],
    _target("quantile", f"array_algos.quantile:{_QUANTILE}", "reductions:quantiles"),
    _target("rank", "algorithms:rank", "reductions:rank", "values", _sorting),
    _target("cumulative", "nanops:na_accum_func", "reductions:accumulate", "values", _running),
    _target("fill", "missing:pad_or_backfill_inplace", "reductions:fill", "values", _scanning),
    _target("DataFrame.corr", "frame:DataFrame.corr", "pairs:matrix", "self"),
    _target("DataFrame.cov", "frame:DataFrame.cov", "pairs:matrix", "self"),
    _target("corrwith", "frame:DataFrame.corrwith", "pairs:corrwith", "self"),
    _target("Series.corr", "nanops:nancorr.__wrapped__", "pairs:pair", "a"),
    _target("Series.cov", "nanops:nancov.__wrapped__", "pairs:pair", "a"),
    _target("window", f"{_WINDOW}._apply", "windows:apply", "self", _in_windows),
    _target(
        "window.cov, corr",
        f"{_WINDOW}._apply_pairwise",
        "windows:apply_pairwise",
        "(target, other)",
    ),
    _target(
        "groupby", "groupby.ops:WrappedCythonOp._call_cython_op", "groups:operate", passes=_by_group
    ),
    _target("groupby.quantile", "groupby.groupby:GroupBy.quantile", "groups:quantile", "self"),
    *[
        _target(*fields, _hashing)
        for fields in [
            ("factorize", "algorithms:factorize_array", "keys:factorize_array", "values"),
            ("factorize", "algorithms:factorize", "arrow:factorize", "values"),
            ("factorize", f"{_ARROW}.factorize", "arrow:factorize_array", "self"),
            ("factorize", "sorting:compress_group_index", "keys:compress", "group_index"),
            ("unique", "algorithms:unique_with_mask", "keys:unique", "values"),
            ("unique", f"{_ARROW}.unique", "arrow:unique", "self"),
            ("value_counts", "algorithms:value_counts_arraylike", "keys:value_counts", "values"),
            ("value_counts", f"{_ARROW}.value_counts", "arrow:value_counts", "self"),
            ("duplicated", "algorithms:duplicated", "keys:duplicated", "values"),
            ("DataFrame.duplicated", "frame:DataFrame.duplicated", "keys:duplicated_rows", "self"),
            ("nunique", "groupby.generic:SeriesGroupBy.nunique", "keys:find_repeats", "self"),
            ("isin", "algorithms:isin", "keys:isin", "comps"),
            ("merge", "reshape.merge:_factorize_keys", "merges:factorize_keys", "(lk, rk)"),
            ("join", "reshape.merge:get_join_indexers", "merges:join", "(left_keys, right_keys)"),
        ]
    ],
    _target("searchsorted", "algorithms:searchsorted", "keys:searchsorted", "value", _searching),
    _target("argsort", "sorting:nargsort", "sorts:argsort", "items", _sorting),
    _target("lexsort", "sorting:lexsort_indexer", "sorts:lexsort_indexer", "keys", _sorting),
    _target(
        "to_datetime", "tools.datetimes:_convert_listlike_datetimes", "keys:times", "arg", _sorting
    ),
]

TARGETS = _TARGETS if VERSION in KNOWN_VERSIONS else []
if not TARGETS:
    _known = ", ".join(KNOWN_VERSIONS)
    _message = f"numbaops.accel leaves alone pandas {pd.__version__}, as it knows only {_known}"
    warnings.warn(_message, RuntimeWarning, stacklevel=1)
