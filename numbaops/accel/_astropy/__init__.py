"""astropy's functions that are diverted. `robust` answers them all.

Clipping passes through two methods of `SigmaClip`. astropy gives its `nan` statistics of float64 to
bottleneck if that is installed, and otherwise to NumPy, whose calls come to us anyway.
"""

import importlib.util

from numbaops.accel._gates import Target
from numbaops.accel._masked import screen


def _target(label: str, place: str, answer: str, fingerprint: str, subject: str = "data") -> Target:
    module, path = f"astropy.stats.{place}".split(":")
    label, answer = f"astropy.{label}", f"_astropy.robust:{answer}"
    return Target(label, module, path, answer, subject, screen, fingerprint=fingerprint)


_CLIPPING, _BOTTLENECK = "sigma_clipping", "nanfunctions:_apply_bottleneck"

TARGETS = [
    _target("SigmaClip", f"{_CLIPPING}:SigmaClip._sigmaclip_fast", "clip_slices", "fad45b26"),
    _target(
        "sigma_clip", f"{_CLIPPING}:SigmaClip._sigmaclip_noaxis", "clip_whole", "b79d3456 91198258"
    ),
    _target("sigma_clipped_stats", f"{_CLIPPING}:sigma_clipped_stats", "clipped_stats", "6e3d3ee3"),
    _target("mad_std", "funcs:median_absolute_deviation", "median_deviation", "a848a1e5"),
]
if importlib.util.find_spec("bottleneck"):
    TARGETS += [_target("nanfunctions", _BOTTLENECK, "nan_statistic", "0d4b932c", "array")]
