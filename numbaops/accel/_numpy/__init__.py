"""NumPy's functions and array methods that are diverted.

- `calls` reads a call's arguments, and gives its result NumPy's layout and warnings.
- `guards` declines the input on which our functions deliberately differ from NumPy's.
- `ties` keeps NumPy's order of equal values in sorts and partitions.
- `miniatures` learns layouts and warnings from NumPy's own function, on tiny arrays.

`digitize`, `unique_all`, `unique_counts` and `unique_inverse` need no row. NumPy builds them on
`searchsorted` and `unique`, and that call comes to us.
"""

import enum
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy import memmap, ndarray

from numbaops._core.types import Argument
from numbaops.accel._declining import SMALL
from numbaops.accel._gates import Target


class Bits(enum.Enum):
    """Which results of a function are NumPy's to the bit. The others differ in their rounding."""

    ALL = enum.auto()
    # Those of a call on integers, booleans or times that is given no `dtype` and no `out`.
    INTEGERS = enum.auto()
    # Those of a call without weights, whose bins aren't estimated from the data's statistics.
    UNWEIGHTED = enum.auto()
    NONE = enum.auto()


class Row(NamedTuple):
    """How the accelerator treats one function."""

    # Its function in `guards`.
    guard: str
    bits: Bits
    # About how many elementwise passes over the data NumPy's function takes as long as.
    passes: int = 1


FUNCTIONS = {
    name: row
    for names, row in {
        "any all count_nonzero argmin argmax": Row("call_kernel", Bits.ALL),
        "zeros_like ones_like full_like": Row("call_kernel", Bits.ALL),
        "min max nanmin nanmax": Row("extreme", Bits.ALL),
        "nanargmin nanargmax": Row("position", Bits.ALL, 5),
        "unique": Row("unique", Bits.ALL, 50),
        "isin": Row("isin", Bits.ALL, 30),
        "searchsorted": Row("searchsorted", Bits.ALL, 50),
        "sort": Row("sort", Bits.ALL, 10),
        "argsort": Row("argsort", Bits.ALL, 50),
        "partition argpartition": Row("partition", Bits.ALL, 5),
        "histogram histogram2d": Row("histogram", Bits.UNWEIGHTED, 20),
        "sum nansum prod nanprod cumsum nancumsum cumprod nancumprod": Row("total", Bits.INTEGERS),
        "mean nanmean var nanvar std nanstd": Row("moment", Bits.NONE),
        "median nanmedian": Row("median", Bits.NONE),
        "quantile nanquantile percentile nanpercentile": Row("quantile", Bits.NONE),
    }.items()
    for name in names.split()
}
# These methods hand their work to a Python function. The other methods are all C.
METHODS = {"min": "_amin", "max": "_amax"} | {
    name: f"_{name}" for name in ("sum", "prod", "mean", "var", "std", "any", "all")
}
# An option of these types is small and can't change, and hashing it runs no code of the program's.
_KEYED = frozenset([type(None), type(vars(np)["_NoValue"]), bool, int, float, str, type])
_KEYED |= {kind for x in map(np.dtype, "ilqfd") for kind in (x.type, type(x))}
_MAX_AXES = 64
# About how many elementwise passes `isclose`, `nan_to_num` and the like take.
_ARITHMETIC_PASSES = 10


def own_name(name: str) -> str:
    """The name in `FUNCTIONS` of an alias, or of a method's function."""
    return name.lstrip("_").replace("amin", "min").replace("amax", "max")


def screen(a: object, min_size: int) -> str | None:
    """The reason, if any, for which an argument isn't a large plain array or a list of them."""
    if type(a) is ndarray or type(a) is memmap:
        if a.size < min_size or not (a.size and a.ndim):
            return SMALL
        return None if a.dtype.metadata is None else "dtype with metadata"
    if (type(a) is list or type(a) is tuple) and a and type(a[0]) is ndarray:
        # Stacking many short arrays takes far longer than whatever follows.
        return SMALL if len(a) * a[0].size < min_size or len(a) > a[0].size else None
    return "a " + type(a).__name__


def exact_work(name: str, values: Mapping[str, Argument]) -> float | None:
    """NumPy's work for a call, if our answer is NumPy's to the bit. The data is the first value."""
    _, bits, passes = FUNCTIONS[name]
    data = values["v"] if name == "searchsorted" else next(iter(values.values()))
    count, array = (1, data) if isinstance(data, ndarray) else (len(data), data[0])
    if bits is Bits.INTEGERS:
        is_cast = values.get("dtype") is not None or values.get("out") is not None
        is_exact = array is data and array.dtype.kind in "bium" and not is_cast
    elif bits is Bits.UNWEIGHTED:
        is_exact = values.get("weights") is None and not isinstance(values.get("bins"), str)
    else:
        is_exact = bits is Bits.ALL
    return count * array.size * passes if is_exact else None


def _plan_key(values: tuple[Argument, ...]) -> Hashable:
    """The layout and the options of a call on one array of numbers, or None for any other call."""
    a, options = values[0], values[1:]
    # The types tell 1 from 1.0 and True.
    kinds = tuple(map(type, options))
    is_keyed = _KEYED.issuperset(kinds) or all(type(x) in _KEYED or _are_axes(x) for x in options)
    if is_keyed and type(a) is ndarray and (dtype := a.dtype).kind in "biufc":
        return dtype, a.shape, a.strides, options, kinds
    return None


def _are_axes(option: Argument) -> bool:
    return type(option) is tuple and len(option) <= _MAX_AXES and {*map(type, option)} == {int}


def _target(label: str, module: str, path: str) -> Target:
    name = own_name(label.partition(".")[2])
    # It is the values sought that a search spends its time on.
    subject, work = "v" if name == "searchsorted" else "", functools.partial(exact_work, name)
    target = Target(label, module, path, "_numpy.calls:answer", subject, screen, work)
    return target._replace(plan_key=_plan_key, repeater="_numpy.calls:repeater")


def _arithmetic(
    path: str, name: str, work: Callable[[Mapping[str, Argument]], float | None]
) -> Target:
    place, answer = ("numpy", f"{path}._implementation"), f"_statements.numpy_functions:{name}"
    return Target(f"np.{path}", *place, answer, "", screen, work, is_arithmetic=True)


def _arithmetic_work(values: Mapping[str, Argument]) -> float:
    return _ARITHMETIC_PASSES * getattr(next(iter(values.values())), "size", 0)


TARGETS = [
    *[_arithmetic(path, "rewrite", _arithmetic_work) for path in ("average", "diff", "isclose")],
    _arithmetic("nan_to_num", "nan_to_num", _arithmetic_work),
    _arithmetic("cov", "cov", lambda values: None),
    # A norm of a whole array is always declined, and so mustn't import the kernels.
    _arithmetic("linalg.norm", "norm", lambda values: 0 if values["axis"] is None else None),
    *[
        _target(f"np.{x}", np.__name__, f"{x}._implementation")
        for x in (*FUNCTIONS, "amin", "amax")
    ],
    *[_target(f"ndarray.{x}", "numpy._core._methods", path) for x, path in METHODS.items()],
]
