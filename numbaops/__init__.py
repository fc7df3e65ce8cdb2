"""NumPy's reductions, sorts, predicates and set routines, as parallel Numba kernels."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from numbaops._core import imports as _imports
from numbaops._version import __version__ as __version__

# Each of these is imported when it is first used, so a program pays only for what it calls.
if _TYPE_CHECKING:
    from numbaops import accel as accel
    from numbaops import autograd as autograd
    from numbaops import graph as graph
    from numbaops import paddle as paddle
    from numbaops import ufuncs as ufuncs
    from numbaops._calls.common.fallback import FallbackError, strict
    from numbaops._calls.devices import to_device, to_host
    from numbaops._cpu.threads.pool import get_num_threads, set_num_threads
    from numbaops._fusion.function import fuse
    from numbaops._ops.bins import bincount, digitize, histogram, histogram2d, searchsorted
    from numbaops._ops.elementwise.creation import empty_like, full_like, ones_like, zeros_like
    from numbaops._ops.elementwise.predicates import isfinite, isinf, isnan, signbit
    from numbaops._ops.labels import Labels, reduce_by, scan_by
    from numbaops._ops.order.quantiles import (
        median,
        nanmedian,
        nanpercentile,
        nanquantile,
        percentile,
        quantile,
    )
    from numbaops._ops.order.robust import nanmad, sigma_clip, sigma_clipped_stats
    from numbaops._ops.order.sorting import (
        argpartition,
        argsort,
        lexsort,
        nanrankdata,
        partition,
        rankdata,
        sort,
    )
    from numbaops._ops.reductions.extremes import (
        argmax,
        argmin,
        max,
        min,
        nanargmax,
        nanargmin,
        nanmax,
        nanmin,
    )
    from numbaops._ops.reductions.fits import (
        nancorr,
        nancorrmatrix,
        nancov,
        nancovmatrix,
        nanlinregress,
    )
    from numbaops._ops.reductions.logic import all, allnan, any, anynan, count_nonzero, nancount
    from numbaops._ops.reductions.moments import mean, nanmean, nanstd, nanvar, std, var
    from numbaops._ops.reductions.statistics import logsumexp, nankurtosis, nanskew
    from numbaops._ops.reductions.sums import nanprod, nansum, prod, sum
    from numbaops._ops.scans import (
        cummax,
        cummin,
        cumprod,
        cumsum,
        nancummax,
        nancummin,
        nancumprod,
        nancumsum,
        run_length,
    )
    from numbaops._ops.sets import (
        index_in,
        isin,
        unique,
        unique_all,
        unique_consecutive,
        unique_counts,
        unique_inverse,
        unique_values,
    )
    from numbaops._ops.windows.ewm import (
        move_exp_nanmean,
        move_exp_nanstd,
        move_exp_nansum,
        move_exp_nanvar,
    )
    from numbaops._ops.windows.fills import bfill, ffill, interpolate, push
    from numbaops._ops.windows.moving import (
        move_corr,
        move_count,
        move_cov,
        move_mean,
        move_std,
        move_sum,
        move_var,
    )
    from numbaops._ops.windows.order import (
        move_argmax,
        move_argmin,
        move_max,
        move_median,
        move_min,
        move_quantile,
        move_rank,
    )
    from numbaops._ops.windows.skew_kurt import move_kurt, move_skew
else:
    __getattr__ = _imports.on_first_use()

__all__ = [
    "FallbackError",
    "Labels",
    "all",
    "allnan",
    "any",
    "anynan",
    "argmax",
    "argmin",
    "argpartition",
    "argsort",
    "bfill",
    "bincount",
    "count_nonzero",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "digitize",
    "empty_like",
    "ffill",
    "full_like",
    "fuse",
    "get_num_threads",
    "histogram",
    "histogram2d",
    "index_in",
    "interpolate",
    "isfinite",
    "isin",
    "isinf",
    "isnan",
    "lexsort",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "move_argmax",
    "move_argmin",
    "move_corr",
    "move_count",
    "move_cov",
    "move_exp_nanmean",
    "move_exp_nanstd",
    "move_exp_nansum",
    "move_exp_nanvar",
    "move_kurt",
    "move_max",
    "move_mean",
    "move_median",
    "move_min",
    "move_quantile",
    "move_rank",
    "move_skew",
    "move_std",
    "move_sum",
    "move_var",
    "nanargmax",
    "nanargmin",
    "nancorr",
    "nancorrmatrix",
    "nancount",
    "nancov",
    "nancovmatrix",
    "nancummax",
    "nancummin",
    "nancumprod",
    "nancumsum",
    "nankurtosis",
    "nanlinregress",
    "nanmad",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanrankdata",
    "nanskew",
    "nanstd",
    "nansum",
    "nanvar",
    "ones_like",
    "partition",
    "percentile",
    "prod",
    "push",
    "quantile",
    "rankdata",
    "reduce_by",
    "run_length",
    "scan_by",
    "searchsorted",
    "set_num_threads",
    "sigma_clip",
    "sigma_clipped_stats",
    "signbit",
    "sort",
    "std",
    "strict",
    "sum",
    "to_device",
    "to_host",
    "unique",
    "unique_all",
    "unique_consecutive",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "var",
    "zeros_like",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Each of these modules registers us with a library, so it is needed only once that is in use.
_imports.when_imported("numba", lambda: _imports.import_after("numbaops._ops", "numbaops._njit"))
_imports.import_after("dask.array", "numbaops._dask")
_imports.import_after("torch", "numbaops._torch")
_imports.import_after("threadpoolctl", "numbaops._cpu.threads.threadpoolctl_hook")
