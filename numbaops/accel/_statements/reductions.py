"""Reductions and scans that have a gate, within an expression.

The result must be what the gate would give for the temporary, so that it doesn't matter whether a
site is on, or whether its kernel is ready.
"""

import functools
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
from numbaops.accel._numpy import calls

# With these options and real numbers, no guard has to see the data.
_FUSED_OPTIONS = {"axis", "keepdims", "ddof"}
_FUSED_GUARDS = ("call_kernel", "total", "moment", "extreme")


class Gated(NamedTuple):
    """A function's name in the accelerator's table, and the Python function that has its gate."""

    name: str
    original: Argument

    def options(
        self, arguments: Sequence[Argument], keywords: Mapping[str, Argument]
    ) -> dict[str, Argument]:
        """The arguments after the data by name, without those at their defaults."""
        defaults, code = calls.defaults_of(self.original), self.original.__code__
        names = code.co_varnames[1 : code.co_argcount]
        given = dict(zip(names, arguments, strict=False)) | dict(keywords)
        if len(given) < len(arguments) + len(keywords) or not given.keys() <= {*defaults} - {"a"}:
            raise Declined("it raises TypeError")
        if given.get("out") is not None:
            raise Declined("out=")
        return {name: x for name, x in given.items() if x is not defaults[name]}

    def plain(self, data: Argument, options: dict[str, Argument]) -> AnyArray:
        """The gate's answer for data in memory."""
        given = {"a": data} | options
        if type(data) is not np.ndarray or not (data.size and data.ndim):
            raise Declined(f"a {type(data).__name__}")
        with setting(jit.has_alternative, _numpy.exact_work(self.name, given) is not None):
            result, warns = calls.evaluate(self.name, self.original, given)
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
        layout = statement.layout(*leaves)
        if layout is None or layout.dtype.kind not in "biuf" or np.prod(layout.shape) < min_size:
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
        if result is None or (guard == "extreme" and _has_zero_or_nan(result)):
            return None
        is_own = type(result) is not np.ndarray or (
            result.flags.owndata and result.flags.c_contiguous
        )
        return result if is_own else result.copy()


@functools.cache
def gated(function: Argument) -> Gated | None:
    """The gate that a call of one of NumPy's functions or methods would meet, if there is one."""
    name = _numpy.own_name(function.__name__)
    if name in _numpy.METHODS and function is vars(np.ndarray)[name]:
        return Gated(name, getattr(_methods, _numpy.METHODS[name]))
    if name in _numpy.FUNCTIONS and hasattr(function, "_implementation"):
        return Gated(name, function._implementation)
    return None


def _has_zero_or_nan(result: AnyArray) -> bool:
    """The guard of an extreme has to see the data for those, which have signs."""
    return result.dtype.kind == "f" and not (np.abs(result) > 0).all()
