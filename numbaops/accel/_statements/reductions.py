"""Reductions, scans and sorts within an expression, answered as the gates of NumPy's functions do.

The result must be what a gate would give for the temporary, so that it doesn't matter whether a
site is on, or whether its kernel is ready.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy._core import _methods

from numbaops._calls.common import warning
from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray, Argument
from numbaops._cpu.compile import jit
from numbaops._fusion.statement import Statement
from numbaops.accel import _attempts, _numpy
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import calls, guards

# With these options and real numbers, no guard has to see the data.
_FUSED_OPTIONS = {"axis", "keepdims", "ddof"}
_FUSED_GUARDS = ("call_kernel", "total", "moment", "extreme")
# For each method that is written in C, the function of NumPy's that does the same.
_EQUIVALENTS = {
    np.add.reduce: np.sum,
    np.multiply.reduce: np.prod,
    np.minimum.reduce: np.min,
    np.maximum.reduce: np.max,
    np.fmin.reduce: np.nanmin,
    np.fmax.reduce: np.nanmax,
    np.logical_or.reduce: np.any,
    np.logical_and.reduce: np.all,
    np.add.accumulate: np.cumsum,
    np.multiply.accumulate: np.cumprod,
} | {vars(np.ndarray)[x]: vars(np)[x] for x in ("argmax", "argmin", "argsort", "cumsum", "cumprod")}
_UFUNC_OPTIONS = {"reduce": {"axis", "dtype", "keepdims"}, "accumulate": {"axis", "dtype"}}


class Twin(NamedTuple):
    """A function's name in the accelerator's table, and the Python function that has its gate."""

    name: str
    original: Argument
    # "reduce" or "accumulate", if it stands for that method of a ufunc.
    method: str = ""

    def options(
        self, arguments: Sequence[Argument], keywords: Mapping[str, Argument]
    ) -> dict[str, Argument]:
        """The arguments after the data by name, without those at their defaults."""
        defaults, code = calls.defaults_of(self.original), self.original.__code__
        names = code.co_varnames[1 : 2 if self.method else code.co_argcount]
        given = dict(zip(names, arguments, strict=False)) | dict(keywords)
        allowed = {*defaults} & _UFUNC_OPTIONS.get(self.method, {*defaults} - {"a"})
        if len(given) < len(arguments) + len(keywords) or not given.keys() <= allowed:
            raise Declined("such arguments")
        if given.get("out") is not None:
            raise Declined("out=")
        if self.method and given.setdefault("axis", 0) is None and self.method == "accumulate":
            raise Declined("axis=None")
        return {name: x for name, x in given.items() if x is not defaults[name]}

    def is_exact(self, data: Argument, options: dict[str, Argument]) -> bool:
        """Whether our answer is NumPy's to the bit."""
        is_array = type(data) is np.ndarray
        return is_array and _numpy.exact_work(self.name, {"a": data} | options) is not None

    def plain(self, data: Argument, options: dict[str, Argument]) -> AnyArray:
        """The gate's answer for data in memory."""
        if type(data) is not np.ndarray or not (data.size and data.ndim):
            raise Declined(f"a {type(data).__name__}")
        # A sort has many kernels, whose drafts are no quicker than NumPy.
        waits = not jit.has_alternative.get() and _numpy.FUNCTIONS[self.name].guard in _FUSED_GUARDS
        with setting(jit.has_alternative, self.is_exact(data, options) and not waits):
            result, warns = calls.evaluate(self.name, self.original, {"a": data} | options)
        if warns:
            raise Declined("it warns")
        return result

    def fused(
        self,
        statement: Statement,
        leaves: list[Argument],
        options: dict[str, Argument],
        min_size: int,
    ) -> AnyArray | None:
        """The same for an expression that is never stored, or None if it has to be."""
        guard = _numpy.FUNCTIONS[self.name].guard
        if guard not in _FUSED_GUARDS or not options.keys() <= _FUSED_OPTIONS:
            return None
        calls.check_options(options)
        layout = statement.layout(*leaves)
        if layout is None or layout.dtype.kind not in "biuf" or math.prod(layout.shape) < min_size:
            return None
        # For a temporary in C order, NumPy's result is in C order too.
        strides = [gap for gap, n in zip(layout.strides, layout.shape, strict=True) if n > 1]
        if strides != sorted(strides, reverse=True):
            return None
        function = _attempts.public_function(self.name)
        try:
            with _attempts.raising_float_errors(), warning.withheld() as withheld:
                result = statement.reduce(function, (), options, *leaves)
        except jit.NotCompiled:
            return None
        if withheld:
            raise Declined("it warns")
        if result is None or (guard == "extreme" and guards.has_zero_or_nan(result)):
            return None
        if guard == "moment":
            guards.check_sums(self.name, result, math.prod(layout.shape))
        is_own = type(result) is not np.ndarray or (
            result.flags.owndata and result.flags.c_contiguous
        )
        return result if is_own else result.copy()


@functools.cache
def twin(function: Argument) -> Twin | None:
    """What answers a call of one of NumPy's functions or methods, if a gate could."""
    method = function.__name__ if function.__name__ in _UFUNC_OPTIONS else ""
    function = _EQUIVALENTS.get(function, function)
    name = _numpy.own_name(function.__name__)
    if name in _numpy.METHODS and function is vars(np.ndarray)[name]:
        return Twin(name, getattr(_methods, _numpy.METHODS[name]))
    if name in _numpy.FUNCTIONS and hasattr(function, "_implementation"):
        return Twin(name, function._implementation, method)
    return None
