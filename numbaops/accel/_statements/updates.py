"""`a += b` where NumPy needs no large temporary: its own loop, on all threads.

A kernel would have to keep the old values, so that the original statement could give its warnings,
and that copy costs more than the threads gain. NumPy's loop says itself what it would warn of.
"""

import contextvars
import functools
import itertools
import operator
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from numpy import ndarray

from numbaops._calls.common.backends import cpu
from numbaops._core.types import Argument
from numbaops._cpu.threads import pool
from numbaops._fusion import expression, memory, sites
from numbaops.accel import _attempts
from numbaops.accel._declining import REFUSED, Declined

# More blocks than threads even out a slow core.
_BLOCKS_PER_THREAD = 4
# The order in which NumPy reports errors, by the first word of its message.
_ORDER = ("divide", "overflow", "underflow", "invalid")


def on_threads(function: Callable[..., object], target: ndarray, value: Argument) -> list[str]:
    """Do the update, and return the warnings that are due. Raises `Declined` before it writes."""
    is_array = type(value) is ndarray
    # The last bits of powers and of complex products can depend on where a block starts.
    if function is operator.ipow or {target.dtype.kind, np.asarray(value).dtype.kind} - {*"biuf"}:
        raise Declined("a power, or values that aren't real numbers")
    if not (target.flags.writeable and expression.has_distinct_elements(target)):
        raise Declined(REFUSED)
    if is_array and memory.may_overlap(target, value):
        raise Declined("an operand that overlaps the target")
    if "error" in sites.warning_actions():
        raise Declined("warnings that are errors")
    # Without any elements, this raises what the dtypes or the value of a scalar would.
    with _attempts.raising_float_errors():
        function(np.empty(0, target.dtype), np.empty(0, value.dtype) if is_array else value)
    values = np.broadcast_to(value, target.shape) if is_array else None

    lines: list[str] = []
    logged: dict[str, Argument] = {kind: "log" for kind, x in np.geterr().items() if x == "warn"}
    with np.errstate(**logged, call=SimpleNamespace(write=lines.append)):
        # The tasks are all C, so no signal handler can run until the whole target is updated.
        cpu.run_tasks(
            [
                functools.partial(
                    contextvars.copy_context().run,
                    function,
                    target[block],
                    value if values is None else values[block],
                )
                for block in _blocks(target)
            ]
        )
    texts = {line.removeprefix("Warning: ").strip() for line in lines}
    return sorted(texts, key=lambda text: _ORDER.index(text.partition(" ")[0]))


def _blocks(a: ndarray) -> list[tuple[slice, ...]]:
    """Even cuts along the outermost axis that is long enough."""
    count = _BLOCKS_PER_THREAD * pool.width()
    axis = max(range(a.ndim), key=lambda k: (min(a.shape[k], count), abs(a.strides[k])))
    bounds = sorted({a.shape[axis] * k // count for k in range(count + 1)})
    return [(*[slice(None)] * axis, slice(*pair)) for pair in itertools.pairwise(bounds)]
