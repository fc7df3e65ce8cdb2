"""SciPy's functions that are diverted.

- `filters` answers the filters of `scipy.ndimage` on boxes, and `regions` its statistics by label.
- `moments` answers the functions of `scipy.stats` and `scipy.special`.
"""

from collections.abc import Mapping

from numbaops._core.types import Argument
from numbaops.accel._gates import Target
from numbaops.accel._masked import screen

# For the answers that are SciPy's to the bit: about how many elementwise passes SciPy takes.
_PASSES = {"filters:rank": 200, "filters:extreme": 30, "regions:order_statistics": 100}


def _target(label: str, place: str, answer: str, fingerprint: str) -> Target:
    def exact_work(values: Mapping[str, Argument]) -> float | None:
        is_exact = answer in _PASSES and not values.get("find_median")
        return _PASSES[answer] * values["input"].size if is_exact else None

    module, path = f"scipy.{place}".split(":")
    return Target(
        label, module, path, f"_scipy.{answer}", "", screen, exact_work, fingerprint=fingerprint
    )


_FILTERS, _LABELS = "ndimage._filters", "ndimage._measurements"
_STATS, _SPECIAL = "stats._stats_py", "special._logsumexp"

TARGETS = [
    _target("ndimage.rank_filter", f"{_FILTERS}:_rank_filter", "filters:rank", "25ea63ed"),
    _target(
        "ndimage.extreme_filter", f"{_FILTERS}:_min_or_max_filter", "filters:extreme", "c72b121d"
    ),
    _target("ndimage.uniform_filter", f"{_FILTERS}:uniform_filter", "filters:uniform", "ae3c1e5f"),
    _target("ndimage.sums_by_label", f"{_LABELS}:_stats", "regions:sums", "133f038b"),
    _target("ndimage.order_by_label", f"{_LABELS}:_select", "regions:order_statistics", "d571b4db"),
    # These two are diverted inside the wrapper that deals with axes, masks and NaNs.
    _target("stats.skew", f"{_STATS}:skew.__wrapped__", "moments:skew", "aec11590"),
    _target("stats.kurtosis", f"{_STATS}:kurtosis.__wrapped__", "moments:kurtosis", "fa87f95a"),
    _target("stats.zscore", f"{_STATS}:zmap", "moments:zscore", "251bf05d"),
    _target("special.logsumexp", f"{_SPECIAL}:logsumexp", "moments:logsumexp", "56ae67f6"),
    _target("special.softmax", f"{_SPECIAL}:softmax", "moments:softmax", "05c213d0"),
]
