"""What each public function does with its values, which decides how `foreign` prepares them."""


def _with_nan_twins(*names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names for prefix in ("", "nan"))


# The result depends only on where the gaps are.
COUNTING_GAPS = frozenset({"nancount", "anynan", "allnan", "move_count"})
# A gap leaves the result unchanged if it is replaced with this number.
NEUTRAL = {"any": 0, "count_nonzero": 0, "run_length": 0, "all": 1}
PREDICATES = frozenset({"isnan", "isinf", "isfinite", "signbit"})
CREATING = frozenset({"empty_like", "zeros_like", "ones_like", "full_like"})

# The result is positions or ranks, and depends only on the order of the values.
LOCATING = _with_nan_twins("argmin", "argmax", "rankdata") | {
    *("argsort", "argpartition", "lexsort", "move_argmin", "move_argmax", "move_rank"),
}
REARRANGING = frozenset({"sort", "partition", "unique", "unique_consecutive"})
# These select values without comparing their sizes.
IGNORING_ORDER = frozenset({"ffill", "bfill", "push", "unique_consecutive"})
# The first result consists of values of the data, which are chosen by their order or their gaps.
_EXTREMES = _with_nan_twins("min", "max", "cummin", "cummax") | {"move_min", "move_max"}
SELECTING = REARRANGING | IGNORING_ORDER | _EXTREMES
# These work as well on codes that are ordered as the values are.
BY_ORDER = LOCATING | SELECTING
# These read text and categoricals as such codes, even where the values would do.
ON_KEYS = frozenset({"unique", "lexsort"})
QUANTILES = _with_nan_twins("median", "quantile", "percentile")
# The result lies between values of the data, and so has their unit.
AVERAGING = QUANTILES | {
    *("mean", "nanmean", "move_mean", "move_exp_nanmean", "move_median", "move_quantile"),
    *("interpolate", "sigma_clip"),
}

# The values of these two arguments are compared with each other. The first are looked up.
COMPARED = {
    "isin": ("element", "test_elements"),
    "searchsorted": ("v", "a"),
    "digitize": ("x", "bins"),
}
# Each element is counted in a bin, so one with a gap can be left out.
BINNING = frozenset({"bincount", "histogram", "histogram2d"})

# These depend on the order of the values, but can't work on the codes of categories.
ORDERING_VALUES = QUANTILES | {"searchsorted", "digitize", "move_median", "move_quantile"}
# These tell ids apart, so not even the integers of a list may be rounded.
EXACT = BY_ORDER | {*COMPARED, "interpolate"}
# Rounding a large integer to float64 changes these no more than rounding their result does.
APPROXIMATE = (AVERAGING - EXACT) | COUNTING_GAPS | PREDICATES | CREATING | {*NEUTRAL}
# NumPy's functions of these names skip NaN, but not NaT.
KEEPING_NAT = frozenset({"nansum", "nancumsum", "nanmean", "nanargmin", "nanargmax"})
# The result has no unit.
_RATIOS = {"nancorr", "nancorrmatrix", "nanskew", "nankurtosis"}
_RATIOS |= {"move_corr", "move_skew", "move_kurt"}
UNITLESS = COUNTING_GAPS | LOCATING | PREDICATES | {*NEUTRAL, *COMPARED, *_RATIOS}

# NumPy's functions of these names honour the mask of their first argument. Its `nanargmin` and
# `nanargmax` can point at a masked value, so they aren't among them.
MASK_AWARE = (
    _with_nan_twins("sum", "prod", "mean", "var", "std", "min", "max")
    | _with_nan_twins("cumsum", "cumprod")
    | PREDICATES
    | CREATING
    | {"any", "all", "argmin", "argmax", "sort", "argsort"}
)
