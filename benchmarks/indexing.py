"""The accelerator's kernels for masks, integer indices and `nonzero`."""

import functools
import operator

import numpy as np

from .common import LIBRARIES, _Timed, function_of, scaled

_ALL = slice(None)
# Per case, the kernel's name and arguments and then NumPy's call, from an image and its mask.
_CASES = {
    "x[mask]": lambda x, mask: ("get_masked", (x, mask), operator.getitem, (x, mask)),
    "x[:, mask]": lambda x, mask: (
        "get_masked",
        (x, mask[0], 1),
        operator.getitem,
        (x, (_ALL, mask[0])),
    ),
    "x[mask] = 0": lambda x, mask: ("set_masked", (x, mask, 0), operator.setitem, (x, mask, 0)),
    "nonzero": lambda x, mask: ("nonzero", (mask,), np.nonzero, (mask,)),
    "x[indices] of short rows": lambda x, mask: (
        "get_indexed",
        _shuffling(x),
        operator.getitem,
        _shuffling(x),
    ),
}


def _shuffling(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x.reshape(-1, 4), np.random.default_rng(0).permutation(x.size // 4)


class Kernels(_Timed):
    """Each kernel on ten million float64 values, of which an unpredictable half are selected."""

    params = (list(_CASES), LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        x = np.random.default_rng(0).standard_normal((scaled(5000), 2000))
        name, ours, function, arguments = _CASES[case](x, x > 0)
        if library == "numbaops":
            function, arguments = function_of("numbaops._cpu.interface", name), ours
            if function(*arguments) is None:
                raise NotImplementedError("the kernel leaves this call to NumPy")
        self.ready(library, functools.partial(function, *arguments))
