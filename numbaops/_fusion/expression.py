"""A node and all that it still depends on, as one program."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._core import exact_rules, formulas
from numbaops._core.dispatch import setting
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.programs import Producer, Program
from numbaops._cpu.compile import jit
from numbaops._cpu.threads import pool
from numbaops._fusion.node import Node, Operation, Scalar

# Until their counts are known, scalars and results are numbered from here.
_FIRST_SCALAR, _FIRST_RESULT = 1 << 16, 1 << 17
# NumPy has copied less than this before a kernel has been looked up.
_PARALLEL_COPY_BYTES = 1 << 19


class Plan:
    """All that the operations and the arrays' layouts decide."""

    def __init__(self, producer: Producer) -> None:
        self.producer, self.program = producer, producer.program
        instructions = [instruction for instruction, _ in self.program.body]
        self.may_warn = any(map(exact_rules.may_warn, instructions))
        # If it does, a kernel that sets its flag may also have other results than NumPy.
        self.truncates = any(map(exact_rules.truncates, instructions))

    def new_result(self) -> np.ndarray:
        """An uninitialised array for the result."""
        shape, strides, dtype = self.producer.result
        return np.ndarray(shape, dtype, None, 0, strides)

    @functools.cached_property
    def _environment(self) -> Callable[[bool, Sequence[np.generic]], np.ndarray]:
        return cpu.environment_maker(self.program)

    def environment(self, scalars: Sequence[np.generic], is_quiet: bool) -> np.ndarray:
        """What a kernel takes after the arrays. If `is_quiet`, no warning is wanted."""
        return self._environment(is_quiet and not self.truncates, scalars)

    def needs_numpy(self, environment: np.ndarray, is_quiet: bool) -> bool:
        """Whether a kernel that has run with this environment found something to report."""
        return (self.truncates or not is_quiet) and bool(environment["f0"])


@planner
def kernel(plan: Plan, output: Layout) -> Callable[..., int]:
    """The kernel that takes the arrays, the environment and an output of this layout."""
    return cpu.fused_plan(plan.program, plan.producer.inputs, output)


@planner
def kernel_if_compiled(plan: Plan, output: Layout) -> Callable[..., int]:
    """`kernel`, for a caller that takes `jit.NotCompiled` rather than wait for a draft."""
    with setting(jit.has_alternative, True):
        return kernel(plan, output)


class Expression:
    """The `arrays`, `scalars` and pending `nodes` under a root, in the order of its program."""

    def __init__(self, root: Node) -> None:
        self.arrays: list[Node] = []
        self.scalars: list[Scalar] = []
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._key: list[tuple[Operation, tuple[int, ...]]] = []
        self._visit(root)

    @property
    def plan(self) -> Plan:
        """Its plan, which like expressions share."""
        return _plan(tuple(self._key), tuple([node.layout for node in self.arrays]))

    def values(self) -> tuple[list[np.ndarray], list[np.generic]]:
        """The arrays and the scalars themselves."""
        return [x.value for x in self.arrays], [x.value for x in self.scalars]  # type: ignore[misc]

    def _visit(self, node: Node) -> int:
        numbers = []
        for operand in node.operands:
            if not isinstance(operand, Node):
                number = _FIRST_SCALAR + len(self.scalars)
                self.scalars.append(operand)
            elif (number := self._numbers.get(operand, -1)) < 0:
                if operand.value is None:
                    number = self._visit(operand)
                else:
                    number = len(self.arrays)
                    self.arrays.append(operand)
                self._numbers[operand] = number
            numbers.append(number)
        self._key.append((node.operation, tuple(numbers)))
        self.nodes.append(node)
        return _FIRST_RESULT + len(self.nodes) - 1


@planner
def _plan(key: tuple[tuple[Operation, tuple[int, ...]], ...], inputs: tuple[Layout, ...]) -> Plan:
    scalars = {
        number: dtype
        for operation, numbers in key
        for number, dtype in zip(numbers, operation.instruction.inputs, strict=True)
        if _FIRST_SCALAR <= number < _FIRST_RESULT
    }
    order = [*range(len(inputs)), *sorted(scalars), *range(_FIRST_RESULT, _FIRST_RESULT + len(key))]
    body = tuple((x.instruction, tuple(map(order.index, numbers))) for x, numbers in key)
    program = Program(len(inputs), tuple(scalars[k] for k in sorted(scalars)), body)
    return Plan(Producer(program, inputs, key[-1][0].layout))


def copy(source: np.ndarray, target: np.ndarray) -> None:
    """`target[...] = source`, for a new array of the same dtype, on all threads if that pays."""
    if target.nbytes >= _PARALLEL_COPY_BYTES and pool.width() > 1:
        with contextlib.suppress(jit.NotCompiled), setting(jit.has_alternative, True):
            cpu.evaluate(Formula(formulas.same, target.dtype), source, out=target)
            return
    target[...] = source


def is_same_view(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays have each element at the same address, so one can replace the other."""
    if first is second:
        return True
    is_alike = (first.shape, first.strides) == (second.shape, second.strides)
    return (
        is_alike and first.itemsize == second.itemsize and first.ctypes.data == second.ctypes.data
    )


def has_distinct_elements(array: np.ndarray) -> bool:
    """Whether it is plain to see that no two elements overlap, so that threads can write them."""
    if array.flags.forc:
        return True
    span = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < span:
            return False
        span += stride * (length - 1)
    return True
