"""The functions of `numpy.ma` that are diverted. `reductions` answers them all.

A masked `std` is built on `var`. The other methods fill the masked places and
call NumPy's plain function, which comes to us.
"""

from collections.abc import Mapping

from numbaops._core.types import Argument
from numbaops.accel._declining import SMALL
from numbaops.accel._gates import Target

# About how many elementwise passes a masked extreme takes: it copies, fills and reduces.
_EXTREME_PASSES = 5


def screen(array: Argument, min_size: int) -> str | None:
    """The reason, if any, to decline a plain or masked array by its size."""
    if not isinstance(size := getattr(array, "size", None), int):
        return f"a {type(array).__name__}"
    return SMALL if size < min_size else None


def _extreme_work(values: Mapping[str, Argument]) -> float:
    return _EXTREME_PASSES * values["self"].size


def _target(name: str, place: str, answer: str, fingerprint: str) -> Target:
    module, path = f"numpy.ma.{place}".split(":")
    answer = f"_masked.reductions:{answer}"
    target = Target(f"np.ma.{name}", module, path, answer, "", screen, fingerprint=fingerprint)
    return target._replace(exact_work=_extreme_work) if name in ("min", "max") else target


TARGETS = [
    _target("median", "extras:_median", "median", "01da7a59"),
    _target("sum", "core:MaskedArray.sum", "total", "1ca2f7ae"),
    _target("mean", "core:MaskedArray.mean", "mean", "bee723ec"),
    _target("var", "core:MaskedArray.var", "variance", "b36c5f10"),
    _target("min", "core:MaskedArray.min", "extreme", "1a325939 daeb1e43"),
    _target("max", "core:MaskedArray.max", "extreme", "9601d08e ceb347e1"),
]
