"""`exp` of float32 as traced code, by the method that NumPy uses on x86, and so with its bits.

NumPy's own loop spends most of its time on masks and special values, and a call of it makes a
kernel spill its registers. The method is x = k ln 2 + r, with a rational function for exp(r).
"""

import functools

import numpy as np

from numbaops._core.trace import Traced
from numbaops._core.types import Value

# Beyond these, the result is zero or infinite.
_LOWEST, _HIGHEST = -104.0, 89.0
# Adding this rounds a float32 to an integer. The sum's low bits then have that and two biases.
_ROUNDER = np.float32(1.5 * 2**23 + 2 * 127)
_LOG2_E = 1.4426950408889634
# The first part has few bits, so that its multiples are exact.
_LN2_PARTS = 6.93145752e-1, 1.42860677e-6
# Highest power first.
_NUMERATOR = (
    5.082762527590693718096e-04,
    6.757896990527504603057e-03,
    5.114512081637298353406e-02,
    2.473615434895520810817e-01,
    7.257664613233124478488e-01,
    1.0,
)
_DENOMINATOR = 2.159509375685829852307e-02, -2.742335390411667452936e-01, 1.0


def exp(x: Value) -> Value:
    """Of traced values or an array."""
    x = np.where(x < _LOWEST, _LOWEST, x)
    x = np.where(x > _HIGHEST, _HIGHEST, x)
    shifted = x * _LOG2_E + _ROUNDER
    for part in _LN2_PARTS:
        x = _multiply_add(shifted - _ROUNDER, -part, x)
    result = _polynomial(_NUMERATOR, x) / _polynomial(_DENOMINATOR, x)
    # Each half of the power is a normal number, and only the second product can round.
    power = shifted.view(np.int32)
    half = power >> 1 << 23
    return result * half.view(np.float32) * ((power << 23) - half).view(np.float32)


@functools.cache
def is_numpys() -> bool:
    """Whether this build of NumPy uses the method, on this processor.

    Any other method, coefficient or contraction shows on these values: a sweep of the whole range,
    and the neighbours of each point at which k changes.
    """
    edges = ((np.arange(-151, 129) + 0.5) / _LOG2_E).astype(np.float32).view(np.int32)
    near = (edges[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
    values = np.append(near, np.linspace(-105, 90, 2000, dtype=np.float32))
    with np.errstate(all="ignore"):
        return np.array_equal(exp(values), np.exp(values))


def _polynomial(coefficients: tuple[float, ...], x: Value) -> Value:
    return functools.reduce(lambda total, term: _multiply_add(total, x, term), coefficients)


def _multiply_add(*operands: Value) -> Value:
    """With one rounding. On arrays it has two, which can't be told apart on the values above."""
    if emitter := next((x.emitter for x in operands if isinstance(x, Traced)), None):
        dtype = np.dtype(np.float32)
        registers = [emitter.lift(x, dtype).parts[0] for x in operands]
        return Traced(emitter, dtype, emitter.math("fma", dtype, *registers))
    first, second, third = (np.float32(x).astype(np.float64) for x in operands)
    return (first * second + third).astype(np.float32)
