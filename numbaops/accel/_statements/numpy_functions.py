"""NumPy's Python functions that are mostly arithmetic on temporaries.

They need no twin. Their gate only waits for large arrays, and then has their statements rewritten.
"""

from types import FunctionType
from typing import NoReturn

import numpy as np
from numpy import ndarray

from numbaops._fusion.statement import Statement
from numbaops.accel import _patching
from numbaops.accel._declining import Declined
from numbaops.accel._statements import loading

_NAN_TO_NUM = Statement((np.nan_to_num, 0))


def rewrite(original: FunctionType, /, **values: object) -> NoReturn:
    """Replace the function's gate by sites, from its next call on."""
    original.__code__ = loading.rewritten_function(_patching.originals[original])
    raise Declined("its statements are accelerated from its next call on")


def nan_to_num(x: ndarray, copy: object, nan: object, posinf: object, neginf: object) -> ndarray:
    """The answer to NumPy's function, whose masked copies no rewriting would reach."""
    is_usual = copy is True and repr(nan) == "0.0" and posinf is neginf is None
    if not (is_usual and type(x) is ndarray and x.dtype.kind == "f"):
        raise Declined("options, or values that aren't real floats")
    if (result := _NAN_TO_NUM.evaluate(x)) is None:
        raise Declined("no kernel takes this dtype")
    return result
