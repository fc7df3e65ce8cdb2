"""NumPy's reductions, sorts, predicates and set routines, as parallel Numba kernels."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING

from numbaops import _dask, _torch  # noqa: F401 (they register themselves)
from numbaops._calls.common.fallback import FallbackError, strict
from numbaops._calls.devices import to_device, to_host
from numbaops._core.imports import when_imported as _when_imported
from numbaops._cpu.threads import threadpoolctl_hook as _control  # noqa: F401 (likewise)
from numbaops._cpu.threads.pool import get_num_threads, set_num_threads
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
from numbaops._ops.reductions.fits import nancorr, nancov, nanlinregress
from numbaops._ops.reductions.logic import all, allnan, any, anynan, count_nonzero, nancount
from numbaops._ops.reductions.moments import mean, nanmean, nanstd, nanvar, std, var
from numbaops._ops.reductions.sums import nanprod, nansum, prod, sum
from numbaops._ops.scans import cumsum, nancumsum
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
from numbaops._version import __version__ as __version__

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
    "cumsum",
    "digitize",
    "empty_like",
    "ffill",
    "full_like",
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
    "move_max",
    "move_mean",
    "move_median",
    "move_min",
    "move_quantile",
    "move_rank",
    "move_std",
    "move_sum",
    "move_var",
    "nanargmax",
    "nanargmin",
    "nancorr",
    "nancount",
    "nancov",
    "nancumsum",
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

_when_imported("numba", lambda: _importlib.import_module("numbaops._njit"))

if _TYPE_CHECKING:
    from numbaops import accel as accel
    from numbaops import autograd as autograd
    from numbaops import graph as graph
    from numbaops import paddle as paddle
    from numbaops import ufuncs as ufuncs
else:

    def __getattr__(name: str) -> object:
        if name in ("accel", "autograd", "graph", "paddle", "ufuncs"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
