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
    from numbaops._calls.common.fallback import FallbackError as FallbackError
    from numbaops._calls.common.fallback import strict as strict
    from numbaops._calls.devices import to_device as to_device
    from numbaops._calls.devices import to_host as to_host
    from numbaops._cpu.threads.pool import get_num_threads as get_num_threads
    from numbaops._cpu.threads.pool import set_num_threads as set_num_threads
    from numbaops._fusion.function import fuse as fuse
    from numbaops._ops.bins import bincount as bincount
    from numbaops._ops.bins import digitize as digitize
    from numbaops._ops.bins import histogram as histogram
    from numbaops._ops.bins import histogram2d as histogram2d
    from numbaops._ops.bins import searchsorted as searchsorted
    from numbaops._ops.elementwise.creation import empty_like as empty_like
    from numbaops._ops.elementwise.creation import full_like as full_like
    from numbaops._ops.elementwise.creation import ones_like as ones_like
    from numbaops._ops.elementwise.creation import zeros_like as zeros_like
    from numbaops._ops.elementwise.predicates import isfinite as isfinite
    from numbaops._ops.elementwise.predicates import isinf as isinf
    from numbaops._ops.elementwise.predicates import isnan as isnan
    from numbaops._ops.elementwise.predicates import signbit as signbit
    from numbaops._ops.labels import Labels as Labels
    from numbaops._ops.labels import reduce_by as reduce_by
    from numbaops._ops.labels import scan_by as scan_by
    from numbaops._ops.order.quantiles import median as median
    from numbaops._ops.order.quantiles import nanmedian as nanmedian
    from numbaops._ops.order.quantiles import nanpercentile as nanpercentile
    from numbaops._ops.order.quantiles import nanquantile as nanquantile
    from numbaops._ops.order.quantiles import percentile as percentile
    from numbaops._ops.order.quantiles import quantile as quantile
    from numbaops._ops.order.robust import nanmad as nanmad
    from numbaops._ops.order.robust import sigma_clip as sigma_clip
    from numbaops._ops.order.robust import sigma_clipped_stats as sigma_clipped_stats
    from numbaops._ops.order.sorting import argpartition as argpartition
    from numbaops._ops.order.sorting import argsort as argsort
    from numbaops._ops.order.sorting import lexsort as lexsort
    from numbaops._ops.order.sorting import nanrankdata as nanrankdata
    from numbaops._ops.order.sorting import partition as partition
    from numbaops._ops.order.sorting import rankdata as rankdata
    from numbaops._ops.order.sorting import sort as sort
    from numbaops._ops.reductions.extremes import argmax as argmax
    from numbaops._ops.reductions.extremes import argmin as argmin
    from numbaops._ops.reductions.extremes import max as max
    from numbaops._ops.reductions.extremes import min as min
    from numbaops._ops.reductions.extremes import nanargmax as nanargmax
    from numbaops._ops.reductions.extremes import nanargmin as nanargmin
    from numbaops._ops.reductions.extremes import nanmax as nanmax
    from numbaops._ops.reductions.extremes import nanmin as nanmin
    from numbaops._ops.reductions.fits import nancorr as nancorr
    from numbaops._ops.reductions.fits import nancorrmatrix as nancorrmatrix
    from numbaops._ops.reductions.fits import nancov as nancov
    from numbaops._ops.reductions.fits import nancovmatrix as nancovmatrix
    from numbaops._ops.reductions.fits import nanlinregress as nanlinregress
    from numbaops._ops.reductions.logic import all as all
    from numbaops._ops.reductions.logic import allnan as allnan
    from numbaops._ops.reductions.logic import any as any
    from numbaops._ops.reductions.logic import anynan as anynan
    from numbaops._ops.reductions.logic import count_nonzero as count_nonzero
    from numbaops._ops.reductions.logic import nancount as nancount
    from numbaops._ops.reductions.moments import mean as mean
    from numbaops._ops.reductions.moments import nanmean as nanmean
    from numbaops._ops.reductions.moments import nanstd as nanstd
    from numbaops._ops.reductions.moments import nanvar as nanvar
    from numbaops._ops.reductions.moments import std as std
    from numbaops._ops.reductions.moments import var as var
    from numbaops._ops.reductions.statistics import logsumexp as logsumexp
    from numbaops._ops.reductions.statistics import nankurtosis as nankurtosis
    from numbaops._ops.reductions.statistics import nanskew as nanskew
    from numbaops._ops.reductions.sums import nanprod as nanprod
    from numbaops._ops.reductions.sums import nansum as nansum
    from numbaops._ops.reductions.sums import prod as prod
    from numbaops._ops.reductions.sums import sum as sum
    from numbaops._ops.scans import cummax as cummax
    from numbaops._ops.scans import cummin as cummin
    from numbaops._ops.scans import cumprod as cumprod
    from numbaops._ops.scans import cumsum as cumsum
    from numbaops._ops.scans import nancummax as nancummax
    from numbaops._ops.scans import nancummin as nancummin
    from numbaops._ops.scans import nancumprod as nancumprod
    from numbaops._ops.scans import nancumsum as nancumsum
    from numbaops._ops.scans import run_length as run_length
    from numbaops._ops.sets import index_in as index_in
    from numbaops._ops.sets import isin as isin
    from numbaops._ops.sets import unique as unique
    from numbaops._ops.sets import unique_all as unique_all
    from numbaops._ops.sets import unique_consecutive as unique_consecutive
    from numbaops._ops.sets import unique_counts as unique_counts
    from numbaops._ops.sets import unique_inverse as unique_inverse
    from numbaops._ops.sets import unique_values as unique_values
    from numbaops._ops.windows.ewm import move_exp_nanmean as move_exp_nanmean
    from numbaops._ops.windows.ewm import move_exp_nanstd as move_exp_nanstd
    from numbaops._ops.windows.ewm import move_exp_nansum as move_exp_nansum
    from numbaops._ops.windows.ewm import move_exp_nanvar as move_exp_nanvar
    from numbaops._ops.windows.fills import bfill as bfill
    from numbaops._ops.windows.fills import ffill as ffill
    from numbaops._ops.windows.fills import interpolate as interpolate
    from numbaops._ops.windows.fills import push as push
    from numbaops._ops.windows.moving import move_corr as move_corr
    from numbaops._ops.windows.moving import move_count as move_count
    from numbaops._ops.windows.moving import move_cov as move_cov
    from numbaops._ops.windows.moving import move_mean as move_mean
    from numbaops._ops.windows.moving import move_std as move_std
    from numbaops._ops.windows.moving import move_sum as move_sum
    from numbaops._ops.windows.moving import move_var as move_var
    from numbaops._ops.windows.order import move_argmax as move_argmax
    from numbaops._ops.windows.order import move_argmin as move_argmin
    from numbaops._ops.windows.order import move_max as move_max
    from numbaops._ops.windows.order import move_median as move_median
    from numbaops._ops.windows.order import move_min as move_min
    from numbaops._ops.windows.order import move_quantile as move_quantile
    from numbaops._ops.windows.order import move_rank as move_rank
    from numbaops._ops.windows.skew_kurt import move_kurt as move_kurt
    from numbaops._ops.windows.skew_kurt import move_skew as move_skew
else:
    __getattr__ = _imports.on_first_use()

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})


# Each of these modules registers us with a library, so it is needed only once that is in use.
_imports.when_imported("numba", lambda: _imports.import_after("numbaops._ops", "numbaops._njit"))
_imports.import_after("dask.array", "numbaops._dask")
_imports.import_after("torch", "numbaops._torch")
_imports.import_after("threadpoolctl", "numbaops._cpu.threads.threadpoolctl_hook")
