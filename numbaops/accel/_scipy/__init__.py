"""SciPy's functions that are diverted.

- `filters` answers the filters of `scipy.ndimage` on boxes, and `regions` its statistics by label.
- `moments` answers the functions of `scipy.stats` and `scipy.special`.
"""

from collections.abc import Mapping

from numbaops._core.types import Argument
from numbaops.accel import _masked
from numbaops.accel._gates import Target


def _screen(subject: Argument, min_size: int) -> str | None:
    """The subject is an array, or the positional arguments of a wrapper."""
    return _masked.screen(subject[0] if type(subject) is tuple and subject else subject, min_size)


def _target(
    label: str, place: str, answer: str, fingerprint: str, passes: int = 0, subject: str = ""
) -> Target:
    """If the answer is SciPy's to the bit, SciPy takes about as long as so many `passes`."""

    def exact_work(values: Mapping[str, Argument]) -> float | None:
        return passes * values["input"].size if passes and not values.get("find_median") else None

    module, path = f"scipy.{place}".split(":")
    answer = f"_scipy.{answer}"
    return Target(
        label, module, path, answer, subject, _screen, exact_work, fingerprint=fingerprint
    )


def _filter(kind: str, path: str, answer: str, fingerprint: str, passes: int = 0) -> Target:
    place = f"ndimage._filters:{path}"
    return _target(f"ndimage.{kind}_filter", place, f"filters:{answer}", fingerprint, passes)


def _by_label(kind: str, path: str, answer: str, fingerprint: str, passes: int = 0) -> Target:
    place = f"ndimage._measurements:{path}"
    return _target(f"ndimage.{kind}_by_label", place, f"regions:{answer}", fingerprint, passes)


_STATS, _SPECIAL = "stats._stats_py", "special._logsumexp"
_WRAPPER = "bce92443 6e077625 2c3c9f33"

TARGETS = [
    _filter("rank", "_rank_filter", "rank", "25ea63ed 209ae23e", 200),
    _filter("extreme", "_min_or_max_filter", "extreme", "c72b121d", 30),
    _filter("extreme_1d", "minimum_filter1d", "along_axis", "80ef5a89", 15),
    _filter("extreme_1d", "maximum_filter1d", "along_axis", "7681ed5b", 15),
    _filter("uniform", "uniform_filter", "uniform", "ae3c1e5f"),
    _filter("uniform_1d", "uniform_filter1d", "along_axis", "76a12f28"),
    _by_label("sums", "_stats", "sums", "133f038b 062f8069"),
    _by_label("order", "_select", "order_statistics", "d571b4db d5e8442a", 100),
    # A wrapper deals with the axes, masks and NaNs of these two. It is diverted only for NaNs.
    _target("stats.skew", f"{_STATS}:skew.__wrapped__", "moments:skew", "aec11590"),
    _target(
        "stats.kurtosis", f"{_STATS}:kurtosis.__wrapped__", "moments:kurtosis", "fa87f95a f55bf585"
    ),
    *[
        _target(f"stats.{x}", f"{_STATS}:{x}", "moments:slices_with_nans", _WRAPPER, subject="args")
        for x in ("skew", "kurtosis")
    ],
    _target("stats.zscore", f"{_STATS}:zmap", "moments:zscore", "251bf05d dca25aec"),
    _target(
        "special.logsumexp",
        f"{_SPECIAL}:logsumexp",
        "moments:logsumexp",
        "56ae67f6 ce06ca68 05e99b47",
    ),
    _target("special.softmax", f"{_SPECIAL}:softmax", "moments:softmax", "05c213d0 64b8bba0"),
]
