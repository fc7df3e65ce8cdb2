"""The work on arrays that an expression asks for, as a tree of `Step`s that is not computed yet."""

import enum
import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from types import BuiltinFunctionType
from typing import NamedTuple

import numpy as np
from numpy import memmap, ndarray

from numbaops._core.types import Argument
from numbaops.accel._declining import LEAST_PASSES, Declined

INTEGERS = frozenset([int, *(np.dtype(x).type for x in np.typecodes["AllInteger"])])
_PYTHON_NUMBERS = frozenset([bool, int, float, complex])
NUMBERS = _PYTHON_NUMBERS | INTEGERS | {np.dtype(x).type for x in "?efdFD"}
_INDICES = INTEGERS | {slice, type(None), type(...)}
_OPTIONS = NUMBERS | _INDICES | {str}
_WARN_ON_WRITE = 1 << 31

# NumPy's time for each kind of step, in elementwise passes.
OPERATOR_PASSES, UFUNC_PASSES, OTHER_PASSES = 1, 3, 10
# `a += b` has no temporary to save, so it counts as a whole pass only for elements this wide.
_BYTES_PER_UPDATE = 16


class Kind(enum.Enum):
    """What a step does."""

    ELEMENTWISE = enum.auto()
    # A call of one of NumPy's functions or methods, other than an elementwise one.
    CALL = enum.auto()
    ITEM = enum.auto()
    ATTRIBUTE = enum.auto()
    # These two are only at the root. Their first operand is the array that is written.
    ASSIGN = enum.auto()
    UPDATE = enum.auto()


class Step(NamedTuple):
    """Work on arrays that is still to be done. Operands, and tuples among them, may hold steps."""

    kind: Kind
    function: Argument
    operands: Sequence[Argument]
    keywords: Mapping[str, Argument] = {}


class _Mapped:
    """A step whose result has the class `np.memmap`. Only an elementwise step may take it."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Steps:
    """Makes the steps of one expression, and keeps account of their arrays."""

    def __init__(self) -> None:
        self.passes, self.has_memmap = 0.0, False
        self.shapes: set[tuple[int, ...]] = set()
        # The arrays whose values the expression depends on.
        self.sources: list[ndarray] = []

    def add(
        self,
        kind: Kind,
        function: object,
        operands: list[Argument],
        passes: float,
        keywords: Mapping[str, Argument] = {},
    ) -> Step:
        """A new step. Raises `Declined` if NumPy might call the program's code for an operand."""
        for operand in (*operands, *keywords.values()):
            self._check(operand)
        self.passes += passes
        return Step(kind, function, operands, keywords)

    def elementwise(self, function: Argument, operands: list[Argument], passes: int) -> Argument:
        """A step or, if the operands are all numbers, the result."""
        kinds = set(map(type, operands))
        if kinds <= NUMBERS:
            return _on_numbers(function, operands, kinds <= _PYTHON_NUMBERS)
        if memmap in kinds or _Mapped in kinds:
            step = self.elementwise(function, [*map(self.unmapped, operands)], passes)
            return _Mapped(step) if function in (np.astype, np.nan_to_num) else step
        if list in kinds or tuple in kinds or not (ndarray in kinds or Step in kinds):
            raise Declined(f"a {min(kind.__name__ for kind in kinds - NUMBERS - {ndarray, Step})}")
        return self.add(Kind.ELEMENTWISE, function, operands, passes)

    def unmapped(self, operand: Argument) -> Argument:
        """A plain view in place of an `np.memmap`, for a step that gives a plain array for both."""
        if type(operand) is memmap:
            self.has_memmap = True
            return np.asarray(operand)
        return operand.step if type(operand) is _Mapped else operand

    def work(self, min_size: int) -> float:
        """NumPy's work for all the steps, or 0 if that is small. Raises `Declined`."""
        size = max(map(math.prod, self.shapes), default=0)
        if size < min_size:
            size = broadcast_size(self.shapes)
        if size < min_size or size * self.passes < LEAST_PASSES * min_size:
            return 0
        if self.has_memmap:
            check_order_is_settled(self.sources)
        return size * self.passes

    def _check(self, operand: Argument) -> None:
        kind = type(operand)
        if kind is ndarray:
            if operand.dtype.kind not in "biufcmM" or operand.dtype.metadata is not None:
                raise Declined(f"dtype {operand.dtype}")
            self.shapes.add(operand.shape)
            self.sources.append(operand)
        elif kind is slice:
            check_slices(operand)
        elif kind is tuple or (kind is list and len(operand) <= 32):
            for item in operand:
                self._check(item)
        elif kind is type and operand in NUMBERS:
            return
        elif not (kind is Step or kind in _OPTIONS or issubclass(kind, np.dtype)):
            raise Declined(f"a {kind.__name__}")


def broadcast_size(shapes: Iterable[tuple[int, ...]]) -> int:
    """The size of the result, if arrays of these shapes broadcast together."""
    lengths = itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return math.prod(map(max, lengths))


def update_passes(target: ndarray) -> float:
    """NumPy's time for an update such as `a += b`, in elementwise passes."""
    return target.itemsize / _BYTES_PER_UPDATE


def warns_on_write(array: object) -> bool:
    """Whether it comes from `np.broadcast_arrays`. Even reading its `flags.writeable` warns."""
    return type(array) is ndarray and bool(array.flags.num & _WARN_ON_WRITE)


def is_basic(index: object) -> bool:
    """Whether an index gives a view or one element."""
    return _INDICES.issuperset(map(type, index if type(index) is tuple else (index,)))


def check_slices(index: Argument) -> None:
    """Decline an index whose slices have bounds with an `__index__` of the program's."""
    for part in index if type(index) is tuple else (index,):
        if type(part) is slice and not is_basic((part.start, part.stop, part.step)):
            raise Declined("a slice with computed bounds")


def check_order_is_settled(operands: Iterable[Argument]) -> None:
    """Decline if it matters whether NumPy writes a result into a temporary operand.

    That decides the layout if operands differ in their order of axes, and it can swap the factors
    of a complex product, which changes its rounding.
    """
    arrays = [x for x in operands if type(x) is ndarray]
    orders = {_axes_by_stride(x) for x in arrays}
    is_settled = len(orders) == 1 or all(list(order) == sorted(order) for order in orders)
    if not is_settled or any(x.dtype.kind == "c" for x in arrays):
        raise Declined("temporaries that are complex, or in different memory orders")


def _axes_by_stride(array: ndarray) -> tuple[int, ...]:
    """Its axes that are longer than 1, counted from the last, from the outermost in memory."""
    axes = (k for k in range(-array.ndim, 0) if array.shape[k] > 1)
    return tuple(sorted(axes, key=lambda k: -abs(array.strides[k])))


def _on_numbers(function: Argument, operands: list[Argument], are_pythons: bool) -> Argument:
    if are_pythons and not _is_quick(function, operands):
        raise Declined("very large integers")
    if are_pythons and type(function) is BuiltinFunctionType:
        return function(*operands)
    with np.errstate(all="raise"):
        return function(*operands)


def _is_quick(function: object, operands: list[Argument]) -> bool:
    """Arithmetic on Python's integers can take any time, and the original may have to repeat it."""
    if function in (operator.pow, operator.lshift) and {*map(type, operands)} == {int}:
        return abs(operands[0]) < 2**64 and operands[1] <= 1024
    return all(x.bit_length() <= 1024 for x in operands if type(x) is int)
