"""A program as SIMD code, which also tells whether NumPy would have warned.

Beside its arrays a kernel gets one *environment*: a record with a flag, the addresses of the NumPy
loops that it calls, and the scalars. The kernel sets the flag if some instruction divided by zero,
overflowed or was invalid. It finds that from the values, since LLVM doesn't preserve the
processor's own flags.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import exact_rules, exponential, programs
from numbaops._core.layout import Layout
from numbaops._core.programs import Instruction, Program
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._cpu.compile import processor
from numbaops._cpu.compile.intrinsics import WORD, pointer, read_word
from numbaops._cpu.fusion import numpy_loops
from numbaops._cpu.simd.vectors import OPAQUE, Access, Opaque

ENVIRONMENT = Layout((), (), OPAQUE)


def supported(instruction: Instruction) -> Instruction | None:
    """The form in which a kernel computes an instruction, or None if none can."""
    is_exp = instruction.name == "exp" and instruction.result == np.float32
    if is_exp and processor.has_feature("fma") and exponential.is_numpys():
        return instruction._replace(is_inlined=True)
    is_known = exact_rules.rule_for(instruction) or numpy_loops.address(instruction)
    return instruction if is_known else None


def borrowed(program: Program) -> list[Instruction]:
    """The instructions for which it calls NumPy's loops."""
    return [x for x, _ in program.body if not exact_rules.rule_for(x)]


def environment_maker(program: Program) -> Callable[[bool, Sequence[np.generic]], np.ndarray]:
    """The function from a flag and the scalars to an environment, whose field "f0" is the flag.

    A kernel that finds the flag set skips most of its checks.
    """
    loops, dtype = [*map(numpy_loops.address, borrowed(program))], _record(program)
    return lambda flag, scalars: np.array((flag, *loops, *scalars), dtype)


def run(*operands: Value) -> Traced:
    """Emit a program. The operands are its arrays' lanes, the environment, and the program."""
    *values, environment, program = operands
    emitter, address, count = environment
    builder, record = emitter.builder, _record(program)
    offsets = [offset for _, offset, *_ in (record.fields or {}).values()][1:]
    loops = iter(offsets)
    scalar_offsets = offsets[len(offsets) - len(program.scalars) :]
    for dtype, offset in zip(program.scalars, scalar_offsets, strict=True):
        values.append(emitter.load(Access(dtype, 0), builder.add(address, WORD(offset)), WORD(0)))

    calls, checks = borrowed(program), {}
    buffers = numpy_loops.buffers_for(emitter, calls) if calls else []
    for instruction, numbers in program.body:
        inputs = programs.converted(instruction, [values[k] for k in numbers])
        if rule := exact_rules.rule_for(instruction):
            result = emitter.lift(rule(*inputs), instruction.result)
        else:
            loop = read_word(builder, address, next(loops))
            are_scalar = [program.arrays <= k < program.inputs for k in numbers]
            if by_flags := exact_rules.is_checked_by_flags(instruction):
                numpy_loops.take_flags(emitter, loop)
            result = numpy_loops.call(
                emitter, loop, buffers, instruction, inputs, are_scalar, count
            )
            if by_flags:
                _set_flag_if(environment, numpy_loops.take_flags(emitter, loop))
        if exact_rules.is_checked_by_value(instruction):
            checks[len(values)] = instruction, inputs, result
        values.append(result)
    if checks:
        _check(environment, program, checks)
    return values[-1]


def _check(
    environment: Opaque, program: Program, checks: dict[int, tuple[Instruction, Value, Value]]
) -> None:
    """Test every instruction, but only in a vector where some result isn't finite.

    Most instructions pass an infinity or a NaN on, so the first test looks at few results.
    """
    emitter, address, count = environment
    builder = emitter.builder
    implied = {k for x, numbers in program.body for k in numbers[: exact_rules.propagated(x)]}
    hints = [
        exact_rules.made_error(*check)
        if exact_rules.truncates(check[0])
        else ~np.isfinite(check[2])
        for number, check in checks.items()
        if number not in implied
    ]
    with builder.if_then(emitter.any(functools.reduce(operator.or_, hints)), likely=False):
        is_clear = builder.icmp_unsigned("==", read_word(builder, address), WORD(0))
        with builder.if_then(is_clear):
            errors = [exact_rules.made_error(*check) for check in checks.values()]
            exists = emitter.first_lanes(count) if count else np.True_
            _set_flag_if(environment, emitter.any(functools.reduce(operator.or_, errors) & exists))


def _set_flag_if(environment: Opaque, condition: Value) -> None:
    builder = environment.emitter.builder
    with builder.if_then(condition, likely=False):
        builder.store(WORD(1), pointer(builder, environment.address))


def _record(program: Program) -> np.dtype:
    fields = [np.int64] * (1 + len(borrowed(program))) + list(program.scalars)
    return np.dtype([(f"f{k}", dtype) for k, dtype in enumerate(fields)], align=True)
