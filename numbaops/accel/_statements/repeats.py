"""Running a statement's kernel again, without reading the whole expression into steps.

In a loop, a statement nearly always meets operands like those of the last turn. If it was a single
kernel then, it is enough to read its leaves and to see that they are alike. On arrays that fit the
cache, this takes a third off the statement's time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from numpy import ndarray

from numbaops._core.types import Argument
from numbaops._fusion.statement import Statement
from numbaops.accel import _attempts, _profile
from numbaops.accel._declining import REFUSED, Declined
from numbaops.accel._statements.operands import Reader
from numbaops.accel._statements.patterns import Description
from numbaops.accel._statements.steps import Kind, Step


class Repeat(NamedTuple):
    """A statement that was one kernel, and what its operands were like. It holds no array."""

    kind: Kind
    statement: Statement
    # NumPy's work for it, and the setting under which that was found to be large.
    work: float
    min_size: int
    # The leaves as they are written, the functions that are called, and any target of `=`.
    parts: list[Description]
    signature: list[object]
    # Pairs of parts that are one array, which the kernel reads only once.
    aliases: list[tuple[int, int]]
    # Which parts are the statement's leaves.
    leaves: list[int]

    def bind(self, values: Sequence[object]) -> Callable[[], object] | None:
        """What runs the statement, if the operands are like the earlier ones. Raises `Declined`."""
        reader = Reader(values)
        found = reader.read_each(self.parts)
        if [*map(_signature, found)] != self.signature:
            return None
        if any(found[k] is not found[first] for k, first in self.aliases):
            return None
        return partial(self._run, found, reader.steps.sources)

    def _run(self, found: list[Argument], sources: list[ndarray]) -> object:
        leaves = [found[k] for k in self.leaves]
        result: object
        with _attempts.attempt(_profile.STATEMENTS, is_exact=True):
            if self.kind is Kind.ASSIGN:
                result = self.statement.assign(found[0][0], *leaves, sources=sources) or None
            elif self.kind is Kind.UPDATE:
                result = self.statement.update(*leaves) or None
            else:
                result = self.statement.evaluate(*leaves)
            if result is None:
                raise Declined(REFUSED)
        return result


def of(
    description: Description, root: Step, statement: Statement, work: float, min_size: int
) -> Repeat | None:
    """The repeat of a root that has just run as `statement`, if that computed all of it."""
    parts = _Parts()
    if root.kind is Kind.ASSIGN:
        parts.add(("assigned", description[1]), tuple(root.operands[:2]))
        is_whole = parts.add_tree(description[2], root.operands[2])
    elif root.kind is Kind.UPDATE:
        parts.add_tree(("updated", description[2]), root.operands[0])
        is_whole = parts.add_tree(description[3], root.operands[1])
    else:
        is_whole = parts.add_tree(description, root)
    if not is_whole:
        return None
    signature = [*map(_signature, parts.values)]
    return Repeat(
        root.kind,
        statement,
        work,
        min_size,
        parts.descriptions,
        signature,
        parts.aliases,
        parts.leaves,
    )


class _Parts:
    """Walks a description and its steps together. Leaves are numbered as in `evaluation`."""

    def __init__(self) -> None:
        self.descriptions: list[Description] = []
        self.values: list[Argument] = []
        self.aliases: list[tuple[int, int]] = []
        self.leaves: list[int] = []
        self._arrays: dict[int, int] = {}

    def add(self, description: Description, value: Argument) -> bool:
        """Add a part, and tell whether it is new."""
        number = len(self.values)
        self.descriptions.append(description)
        self.values.append(value)
        first = self._arrays.setdefault(id(value), number) if type(value) is ndarray else number
        if first != number:
            self.aliases.append((number, first))
        return first == number

    def add_tree(self, description: Description, step: Argument) -> bool:
        """Add the parts of an operand, and tell whether all its steps are elementwise."""
        if type(step) is not Step:
            if self.add(description, step):
                self.leaves.append(len(self.values) - 1)
            return True
        if step.kind is not Kind.ELEMENTWISE:
            return False
        if description[0] == "operator":
            operands = description[2:]
        elif description[0] != "call" or description[3]:
            return False
        elif len(operands := description[2]) == len(step.operands):
            self.add(description[1], step.function)
        else:
            operands = description[1][1], *operands
        return all(map(self.add_tree, operands, step.operands))


def _signature(value: Argument) -> object:
    """All that decided the steps. To compare two of these calls none of the program's code."""
    kind = type(value)
    if kind is ndarray:
        return value.dtype, value.shape, value.strides, value.dtype.metadata is None
    if kind is tuple and len(value) == 2:
        return [_signature(value[0]), value[1] is ...]
    # The statement keeps its functions alive, so no other object can have their ids.
    return id(value) if callable(value) else -id(kind)
