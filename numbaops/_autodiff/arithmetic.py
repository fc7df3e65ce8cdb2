"""Elementwise arithmetic for tensors and graph symbols, with NumPy's bits on the host."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.backends import cuda
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.dispatch import NoKernel, operand, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import scopes
from numbaops._fusion.node import Node
from numbaops._gradients import backward

# As in NumPy, Python's numbers take the type of the array that they meet.
_WEAK = (int, float, complex)
_RESULT = -1


def array_of(value: Argument) -> AnyArray:
    """`value` as an operand. There is no fallback here, since NumPy would lose the gradient."""
    if type(getattr(value, "_node", None)) is Node:
        return value
    try:
        return operand(value)
    except NoKernel as cause:
        raise TypeError(f"tensors and graph symbols don't take {cause}") from None


def _operands(
    values: Sequence[AnyArray], resolve: Callable[..., AnyArray], *given: Argument
) -> list[AnyArray]:
    """The values as arrays. `resolve(*given, *their dtypes or weak types)` gives the types used."""
    arrays, has_weak = list(values), False
    for position, value in enumerate(values):
        if type(value) in _WEAK:
            has_weak = True
        else:
            arrays[position] = array_of(value)
    if has_weak:
        kinds = resolve(
            *given, *[type(x) if type(x) in _WEAK else spec_of(x).dtype for x in arrays]
        )
        for position, value in enumerate(arrays):
            if type(value) in _WEAK:
                arrays[position] = np.asarray(value, kinds[position])
    return arrays


def by_numpy(ufunc: np.ufunc, *arrays: np.ndarray) -> AnyArray:
    """`ufunc` of one or two arrays. bfloat16 is computed in float32, and typed as float16 is."""
    if arrays[0].dtype.kind != "V" and arrays[-1].dtype.kind != "V":
        return ufunc(*arrays)
    *loop, result = dtypes.loop(ufunc, *[array.dtype for array in arrays])
    working = [dtypes.FLOAT32 if dtypes.is_half(dtype) else dtype for dtype in loop]
    return ufunc(*map(np.ndarray.astype, arrays, working)).astype(result)


def _op(ufunc: np.ufunc, *gradients: Rule) -> Op:
    def infer(*specs: Spec) -> Spec:
        dtype = dtypes.loop(ufunc, *[spec.dtype for spec in specs])[-1]
        return Spec(layout.broadcast_shapes(*[spec.shape for spec in specs]), dtype)

    def on_gpu(*arrays: AnyArray) -> AnyArray:
        return cuda.evaluate(Formula(ufunc, infer(*arrays).dtype), *arrays)

    return Op(
        ufunc.__name__,
        infer,
        functools.partial(by_numpy, ufunc),
        on_gpu,
        gradients,
        is_elementwise=True,
    )


def _chained(derivative: Callable[..., AnyArray], *positions: int) -> Rule:
    """The rule `derivative(upstream, *operands)`, whose operands are those arrays of the call."""

    @functools.cache
    def params(dtype: np.dtype) -> dict[str, Formula]:
        return {"formula": Formula(derivatives.chain, dtype, (derivative,))}

    def rule(step: Step) -> AnyArray:
        values = *step.arrays, step.result
        operands = step.upstream, *map(values.__getitem__, positions)
        return scopes.evaluate(backward.FUSED, operands, params(spec_of(step.upstream).dtype))

    return rule


def _unchanged(step: Step) -> AnyArray:
    return step.upstream


def _negated(step: Step) -> AnyArray:
    return backward.call(OPS[np.negative], step.upstream)


_RULES: dict[np.ufunc, tuple[Rule, ...]] = {
    np.add: (_unchanged, _unchanged),
    np.subtract: (_unchanged, _negated),
    np.multiply: (_chained(np.multiply, 1), _chained(np.multiply, 0)),
    np.divide: (_chained(np.divide, 1), _chained(derivatives.of_divisor, 1, _RESULT)),
    np.power: (_chained(derivatives.of_base, 0, 1), _chained(derivatives.of_exponent, 0, _RESULT)),
    np.square: (_chained(derivatives.of_square, 0),),
    np.negative: (_negated,),
    np.absolute: (_chained(derivatives.of_absolute, 0),),
    np.exp: (_chained(np.multiply, _RESULT),),
    np.log: (_chained(np.divide, 0),),
    np.sqrt: (_chained(derivatives.of_root, _RESULT),),
    np.tanh: (_chained(derivatives.of_tanh, _RESULT),),
    np.log1p: (_chained(derivatives.of_log1p, 0),),
    np.expm1: (_chained(derivatives.of_expm1, 0),),
    np.logaddexp: (
        _chained(derivatives.of_logaddexp, 0, 1),
        _chained(derivatives.of_logaddexp, 1, 0),
    ),
    np.maximum: (_chained(derivatives.of_greater, 0, 1), _chained(derivatives.of_greater, 1, 0)),
    np.minimum: (_chained(derivatives.of_greater, 1, 0), _chained(derivatives.of_greater, 0, 1)),
    np.sign: (lambda step: None,),
}
_COMPARISONS = (np.less, np.less_equal, np.equal, np.not_equal, np.greater_equal, np.greater)
_LOGIC = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)
OPS = {ufunc: _op(ufunc, *_RULES.get(ufunc, ())) for ufunc in (*_RULES, *_COMPARISONS, *_LOGIC)}


def elementwise(ufunc: np.ufunc, *values: Argument) -> AnyArray:
    """The op for `ufunc`, on any kinds of array and on Python's numbers."""
    try:
        arrays = _operands(values, dtypes.loop, ufunc)
    except OverflowError:
        if ufunc not in _COMPARISONS:
            raise
        # NumPy compares with an integer that the array's own type can't hold.
        arrays = list(map(array_of, values))
    return backward.call(OPS[ufunc], *arrays)


def power(base: ArrayLike, exponent: ArrayLike) -> AnyArray:
    """`base ** exponent`. A square is most of what losses use, and far cheaper than a power."""
    squares = type(exponent) in (int, float) and exponent == 2
    # A square keeps the type of its base, which a power does for these kinds alone.
    kinds = "iufc" if type(exponent) is int else "fc"
    if squares and dtypes.kind(spec_of(base := array_of(base)).dtype) in kinds:
        return elementwise(np.square, base)
    return elementwise(np.power, base, exponent)


def _public(ufunc: np.ufunc, remark: str = "") -> Callable[..., AnyArray]:
    def unary(x: ArrayLike, /) -> AnyArray:
        return elementwise(ufunc, x)

    def binary(x1: ArrayLike, x2: ArrayLike, /) -> AnyArray:
        return elementwise(ufunc, x1, x2)

    function: Callable[..., AnyArray] = unary if ufunc.nin == 1 else binary
    function.__name__ = function.__qualname__ = "abs" if ufunc is np.absolute else ufunc.__name__
    function.__doc__ = f"`numpy.{function.__name__}` for tensors and graph symbols. {remark}"
    return function


exp, log, sqrt, tanh = map(_public, (np.exp, np.log, np.sqrt, np.tanh))
log1p, expm1, logaddexp = map(_public, (np.log1p, np.expm1, np.logaddexp))
maximum = _public(np.maximum, "Ties share the gradient equally.")
minimum = _public(np.minimum, "Ties share the gradient equally.")
abs = _public(np.absolute, "Its gradient at zero is zero.")
sign = _public(np.sign, "Its gradient is zero.")


@functools.cache
def _choice_types(*kinds: object) -> tuple[np.dtype, ...]:
    """As `dtypes.loop`, for the two choices of `where`."""
    return (dtypes.promote(*[kind() if type(kind) is type else kind for kind in kinds]),) * 2


def _infer_where(condition: Spec, x: Spec, y: Spec) -> Spec:
    shape = layout.broadcast_shapes(condition.shape, x.shape, y.shape)
    return Spec(shape, _choice_types(x.dtype, y.dtype)[0])


def _where_on_cpu(condition: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    dtype = _choice_types(x.dtype, y.dtype)[0]
    return np.where(condition, x.astype(dtype, copy=False), y.astype(dtype, copy=False))


def _where_on_gpu(*arrays: AnyArray) -> AnyArray:
    dtype = _infer_where(*arrays).dtype
    return cuda.evaluate(Formula(derivatives.choice, dtype, (dtype,)), *arrays)


def _where_rule(step: Step) -> AnyArray:
    dtype, taken_if = spec_of(step.upstream).dtype, step.position == 1
    return backward.fused(
        derivatives.of_choice, dtype, step.upstream, step.arrays[0], then=(taken_if,)
    )


WHERE = Op(
    "where",
    _infer_where,
    _where_on_cpu,
    _where_on_gpu,
    (None, _where_rule, _where_rule),
    is_elementwise=True,
)


def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> AnyArray:
    """`x` where `condition` holds and `y` elsewhere, as `numpy.where` gives it.

    The branch not taken gets a gradient of zero, so a NaN or inf in it does no harm.
    """
    return backward.call(WHERE, array_of(condition), *_operands((x, y), _choice_types))
