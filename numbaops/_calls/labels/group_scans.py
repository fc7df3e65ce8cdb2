"""The scans that exist only by label. These ops take groups of one size, side by side."""

import numpy as np

from numbaops._calls.common.arguments import on_host
from numbaops._calls.common.backends import filled
from numbaops._calls.common.exact_casts import storable
from numbaops._calls.labels import gather
from numbaops._calls.labels.coding import filler, gap_for
from numbaops._calls.labels.probe import OpCall, Probe
from numbaops._calls.labels.reduce import OnEitherBackend
from numbaops._calls.windows.arguments import integer
from numbaops._core import dtypes, formulas
from numbaops._core.backend import Backend
from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._core.op import Spec
from numbaops._core.reducers.cumulative import Exclusive
from numbaops._core.reducers.groups import FirstOrLast, Size
from numbaops._core.types import Argument, BackendArray

_BY_SHIFT = "the NaN that shift brings in", "pass an integer fill_value"


class Shift(OnEitherBackend):
    """Moves values `periods` places on along `axis`. Emptied places get the 0-d `vacant`."""

    def shift(self, a: Probe, axis: int, periods: int = 1, fill_value: Argument = None) -> OpCall:
        """Stands for the public function, which would check the options."""
        fill = gap_for(dtype := dtypes.native(a.spec.dtype))
        if fill_value is not None:
            fill = filler(on_host("fill_value", fill_value), dtype)
        params = {"periods": integer("periods", periods), "vacant": fill, "axis": axis}
        return OpCall(self, (a,), params)

    def infer(self, a: Spec, *, vacant: np.ndarray, **params: Argument) -> Spec:
        return Spec(a.shape, vacant.dtype)

    def run(self, backend: Backend, *arrays: BackendArray, **params: Argument) -> BackendArray:
        return shifted(backend, *arrays, **params)

    def as_fold(self, source: np.dtype, **params: Argument) -> Fold | None:
        """The usual shift, by one place with a gap in front, is a scan of the last value."""
        source, vacant = dtypes.native(source), params["vacant"]
        is_usual = params["periods"] == 1 and vacant.dtype == source and vacant != vacant
        return Exclusive(FirstOrLast(source, source, last=True)) if is_usual else None


def shifted(
    backend: Backend, a: BackendArray, *, periods: int, vacant: np.ndarray, axis: int
) -> BackendArray:
    """The result of `Shift`."""
    out = filled(backend, a, a.shape, vacant.dtype, vacant)
    kept = a.shape[axis] - abs(periods)
    if kept > 0:
        source, target = max(-periods, 0), max(periods, 0)
        moved = gather.sliced(a, source, source + kept, axis)
        moved = storable(backend, moved, vacant.dtype, _BY_SHIFT)
        place = gather.sliced(out, target, target + kept, axis)
        backend.evaluate(Formula(formulas.same, vacant.dtype), moved, out=place)
    return out


class RunningCount(OnEitherBackend):
    """Each element's index along `axis`, whatever its value."""

    def cumcount(self, a: Probe, axis: int) -> OpCall:
        """Stands for the public function, which would check the options."""
        return OpCall(self, (a,), {"axis": axis})

    def infer(self, a: Spec, **params: Argument) -> Spec:
        return Spec(a.shape, dtypes.INT64)

    def run(self, backend: Backend, *arrays: BackendArray, **params: Argument) -> BackendArray:
        (a,), axis = arrays, params["axis"]
        places = np.arange(a.shape[axis]).reshape(-1, *[1] * (len(a.shape) - axis - 1))
        return filled(backend, a, a.shape, dtypes.INT64, backend.send_indices(places))

    def as_fold(self, source: np.dtype, **params: Argument) -> Fold:
        """The fold whose scan this is."""
        return Exclusive(Size(dtypes.native(source), dtypes.INT64))
