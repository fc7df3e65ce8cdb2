"""Reading what an expression names, without running any code of the program's.

Variables, plain attributes, items, views and arithmetic on numbers are evaluated at once. Work on
arrays becomes a tree of `Step`s. Anything else is declined before any of that work is done.
"""

import enum
import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from types import BuiltinFunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy._core._multiarray_umath import _ArrayFunctionDispatcher

from numbaops._core.types import Argument
from numbaops.accel._declining import LEAST_PASSES, Declined, is_programs_error
from numbaops.accel._numpy import FUNCTIONS
from numbaops.accel._statements import patterns
from numbaops.accel._statements.patterns import Description

_PYTHON_NUMBERS = frozenset([bool, int, float, complex])
NUMBERS = _PYTHON_NUMBERS | {np.dtype(x).type for x in "?" + np.typecodes["AllInteger"] + "efdFD"}
_INTEGERS = frozenset([int, *(np.dtype(x).type for x in np.typecodes["AllInteger"])])
_INDICES = _INTEGERS | {slice, type(None), type(...)}
_OPTIONS = NUMBERS | _INDICES | {str}
_ARRAY_ATTRIBUTES = ("T", "real", "imag", "shape", "size", "ndim", "dtype")
# For each of these, `dtype=` means just that the operands are converted first.
_ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide)
_AS_FUNCTIONS = {"clip": np.clip, "astype": np.astype}
_ARITY = {"where": 3, "clip": 3, "astype": 2, "nan_to_num": 1}
# The descriptors of slots and of a named tuple's fields only read memory.
_FIELDS = (MemberDescriptorType, type(vars(NamedTuple("Pair", [("first", int)]))["first"]))
_MRO, _NAMESPACE = vars(type)["__mro__"].__get__, vars(type)["__dict__"].__get__
_PLAIN_GETTERS = [vars(x).get("__getattribute__") for x in (object, tuple, SimpleNamespace)]
_PLAIN_SETTERS = [vars(x).get("__setattr__") for x in (object, SimpleNamespace)]
_MISSING = object()
_WARN_ON_WRITE = 1 << 31

# NumPy's time for each kind of step, in elementwise passes.
_OPERATOR_PASSES, _UFUNC_PASSES, _OTHER_PASSES = 1, 3, 10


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


def read(description: Description, values: Sequence[object], min_size: int) -> tuple[Step, float]:
    """The steps, and NumPy's work for them, which is 0 if it is small. Raises `Declined`."""
    reader = _Reader(values)
    try:
        root = reader.read(description)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        if is_programs_error(error):
            raise
        raise Declined(f"it raises {type(error).__name__}") from None
    if type(root) is not Step or _is_left_to_gate(root):
        return root, 0
    size = max(map(math.prod, reader.shapes), default=0)
    if size < min_size:
        size = broadcast_size(reader.shapes)
    is_large = size >= min_size and size * reader.passes >= LEAST_PASSES * min_size
    return root, size * reader.passes * is_large


def broadcast_size(shapes: Iterable[tuple[int, ...]]) -> int:
    """The size of the result, if arrays of these shapes broadcast together."""
    lengths = itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return math.prod(map(max, lengths))


def warns_on_write(array: object) -> bool:
    """Whether it comes from `np.broadcast_arrays`. Even reading its `flags.writeable` warns."""
    return type(array) is ndarray and bool(array.flags.num & _WARN_ON_WRITE)


def is_basic(index: object) -> bool:
    """Whether an index gives a view or one element."""
    return all(type(x) in _INDICES for x in (index if type(index) is tuple else (index,)))


class _Reader:
    """Has a method for each kind of description."""

    def __init__(self, values: Sequence[object]) -> None:
        self.values, self.passes = values, 0
        self.shapes: set[tuple[int, ...]] = set()
        # The arrays whose values the expression depends on.
        self.sources: list[ndarray] = []

    def read(self, description: Description) -> Argument:
        kind = description[0]
        if kind == "name":
            return self.values[description[1]]
        if kind == "constant":
            return description[1]
        return getattr(self, "_" + kind)(*description[1:])

    def _tuple(self, *parts: Description) -> tuple[object, ...]:
        return tuple(map(self.read, parts))

    def _list(self, *parts: Description) -> list[object]:
        return list(map(self.read, parts))

    def _slice(self, *parts: Description) -> slice:
        return slice(*map(self.read, parts))

    def _attribute(self, base: Description, name: str) -> Argument:
        return self._attribute_of(self.read(base), name)

    def _attribute_of(self, owner: Argument, name: str) -> Argument:
        kind = type(owner)
        if kind is ModuleType and name in vars(owner):
            return vars(owner)[name]
        if kind is ndarray and name in _ARRAY_ATTRIBUTES:
            return getattr(owner, name)
        if kind is Step and name in _ARRAY_ATTRIBUTES[:3]:
            return Step(Kind.ATTRIBUTE, name, [owner])
        member = _in_class(kind, name)
        is_computed = (
            type(member) not in _FIELDS and _in_class(type(member), "__get__") is not _MISSING
        )
        if kind is Step or is_computed or _in_class(kind, "__getattribute__") not in _PLAIN_GETTERS:
            raise Declined(f"the attribute {name} is computed")
        return object.__getattribute__(owner, name)

    def _item(self, base: Description, index: Description) -> Argument:
        return self._item_of(self.read(base), self.read(index))

    def _item_of(self, owner: Argument, index: Argument) -> Argument:
        kind = type(owner)
        if kind is dict and type(index) in (str, int):
            return owner[index]
        if kind in (list, tuple) and type(index) in _INTEGERS:
            return owner[index]
        if kind is ndarray and is_basic(index):
            _check_slices(index)
            if type(item := owner[index]) is not ndarray:
                self.sources.append(owner)
            return item
        if kind is not ndarray and kind is not Step:
            raise Declined(f"an item of a {kind.__name__}")
        return self._step(
            Kind.ITEM, None, [owner, index], {}, 0 if is_basic(index) else _OTHER_PASSES
        )

    def _operator(self, name: str, *parts: Description) -> Argument:
        function, operands = getattr(operator, name), self._list(*parts)
        # Python warns of `~True`.
        if name == "invert" and type(operands[0]) is bool:
            raise Declined("~ on a bool")
        if name == "matmul":
            return self._step(Kind.CALL, function, operands, {}, 0)
        return self._elementwise(function, operands, _OPERATOR_PASSES)

    def _elementwise(self, function: Argument, operands: list[Argument], passes: int) -> Argument:
        kinds = set(map(type, operands))
        if kinds <= _PYTHON_NUMBERS and not _is_quick(function, operands):
            raise Declined("very large integers")
        if kinds <= _PYTHON_NUMBERS and type(function) is BuiltinFunctionType:
            return function(*operands)
        if kinds <= NUMBERS:
            with np.errstate(all="raise"):
                return function(*operands)
        if kinds & {list, tuple} or not kinds & {ndarray, Step}:
            raise Declined(f"a {min(kind.__name__ for kind in kinds - NUMBERS - {ndarray, Step})}")
        return self._step(Kind.ELEMENTWISE, function, operands, {}, passes)

    def _call(self, callee: Description, parts: Description, named: Description) -> Argument:
        owner = self.read(callee[1]) if callee[0] == "attribute" else None
        arguments, keywords = self._list(*parts), self._keywords(named)
        if type(owner) is ndarray or type(owner) is Step:
            name, arguments = callee[2], [owner, *arguments]
            # The conjugate of real numbers is the array itself.
            is_real = type(owner) is ndarray and owner.dtype.kind == "f"
            if name in ("conj", "conjugate") and is_real and not (parts or named):
                return owner
            function = vars(ndarray)[name]
            function = _AS_FUNCTIONS.get(name, function)
        elif _is_numpys_ufunc(owner) and callee[2] in ("reduce", "accumulate"):
            name, function = callee[2], getattr(owner, callee[2])
        else:
            function = self.read(callee) if owner is None else self._attribute_of(owner, callee[2])
            if _is_numpys_ufunc(function) and not function.signature:
                return self._ufunc(function, arguments, keywords)
            if type(function) is not _ArrayFunctionDispatcher and not _is_numpys_ufunc(function):
                return self._builtin(function, arguments, keywords)
            name = function.__name__ if getattr(np, function.__name__) is function else ""
        if not arguments:
            raise Declined("data passed by keyword")
        if len(arguments) == _ARITY.get(name) and not keywords:
            return self._elementwise(function, arguments, _UFUNC_PASSES)
        if name in patterns.C_FUNCTIONS or (name, len(arguments)) == ("where", 1):
            return self._step(Kind.CALL, function, arguments, keywords, _OTHER_PASSES)
        if name in patterns.REDUCTIONS or name in patterns.PASSED_THROUGH:
            passes = _OPERATOR_PASSES * (name in patterns.REDUCTIONS)
            return self._step(Kind.CALL, function, arguments, keywords, passes)
        raise Declined(f"such a call of {name or 'a function'}")

    def _keywords(self, named: Description) -> dict[str, Argument]:
        keywords: dict[str, Argument] = {}
        for name, part in named:
            more = {name: self.read(part)} if name else self.read(part)
            if type(more) is not dict or {*map(type, more)} - {str} or more.keys() & keywords:
                raise Declined("keywords that aren't a plain dict")
            keywords |= more
        return keywords

    def _ufunc(
        self, ufunc: np.ufunc, operands: list[Argument], keywords: dict[str, Argument]
    ) -> Argument:
        dtype = keywords.pop("dtype", None)
        if keywords or len(operands) != ufunc.nin or ufunc.nout != 1:
            raise Declined(f"options of {ufunc.__name__}")
        if dtype is not None:
            is_float = issubclass(type(dtype), np.dtype) and dtype.kind == "f"
            is_widening = is_float and all(
                type(x) is ndarray and np.can_cast(x.dtype, dtype) for x in operands
            )
            if ufunc not in _ARITHMETIC or not is_widening:
                raise Declined(f"options of {ufunc.__name__}")
            operands = [self._elementwise(np.astype, [x, dtype], 0) for x in operands]
        return self._elementwise(ufunc, operands, _UFUNC_PASSES)

    def _builtin(self, function: object, arguments: list[Argument], keywords: object) -> Argument:
        kinds = set(map(type, arguments))
        if function is abs and not keywords:
            return self._elementwise(abs, arguments, _OPERATOR_PASSES)
        if function is len and kinds <= {ndarray, list, tuple} and not keywords:
            return len(*arguments)
        is_math = type(function) is BuiltinFunctionType and function.__self__ is math
        is_numeric = is_math or any(function is x for x in (float, int, min, max))
        if is_numeric and kinds <= _INTEGERS | {float, np.float32, np.float64} and not keywords:
            return function(*arguments)  # type: ignore[operator]
        raise Declined("a function that isn't NumPy's")

    def _assign(self, target: Description, value: Description) -> Argument:
        array, index, source = self.read(target[1]), self.read(target[2]), self.read(value)
        if type(array) is not ndarray:
            raise Declined(f"an item of a {type(array).__name__}")
        # An item of an array of objects may be an array, which is replaced and not written to.
        if array.dtype.hasobject:
            raise Declined(f"dtype {array.dtype}")
        if not is_basic(index):
            return self._step(Kind.ASSIGN, None, [array, index, source], {}, _OTHER_PASSES)
        if type(source) is not Step or source.kind is not Kind.ELEMENTWISE:
            return None
        sources = [*self.sources]
        step = self._step(Kind.ASSIGN, None, [self._item_of(array, index), ..., source], {}, 1)
        return step._replace(keywords={"sources": sources})

    def _update(self, name: str, target: Description, value: Description) -> Argument:
        """Python ends `x.a += ...` by storing the same array again, which must have no effect."""
        if target[0] == "name":
            array, is_plain = self.read(target), True
        elif target[0] == "item":
            array = self._item_of(owner := self.read(target[1]), self.read(target[2]))
            is_plain = type(owner) in (list, dict) or (
                type(owner) is ndarray and owner.dtype != object
            )
        else:
            array = self._attribute_of(owner := self.read(target[1]), target[2])
            member = _in_class(type(owner), target[2])
            is_own = member is _MISSING or type(member) is MemberDescriptorType
            is_plain = is_own and _in_class(type(owner), "__setattr__") in _PLAIN_SETTERS
        if type(array) is not ndarray or not is_plain or name == "imatmul":
            return None
        if type(source := self.read(value)) is not Step:
            return None
        return self._step(Kind.UPDATE, getattr(operator, name), [array, source], {}, 1)

    def _step(
        self,
        kind: Kind,
        function: object,
        operands: list[Argument],
        keywords: dict[str, Argument],
        passes: int,
    ) -> Step:
        for operand in (*operands, *keywords.values()):
            self._check(operand)
        if kind in (Kind.ASSIGN, Kind.UPDATE) and warns_on_write(operands[0]):
            raise Declined("NumPy warns of writing to a result of np.broadcast_arrays")
        self.passes += passes
        return Step(kind, function, operands, keywords)

    def _check(self, operand: Argument) -> None:
        """Decline an operand on which NumPy might call the program's code."""
        kind = type(operand)
        if kind is ndarray:
            if operand.dtype.kind not in "biufcmM" or operand.dtype.metadata is not None:
                raise Declined(f"dtype {operand.dtype}")
            self.shapes.add(operand.shape)
            self.sources.append(operand)
        elif kind is slice:
            _check_slices(operand)
        elif kind is tuple or (kind is list and len(operand) <= 32):
            for item in operand:
                self._check(item)
        elif kind is type and operand in NUMBERS:
            return
        elif not (kind is Step or kind in _OPTIONS or issubclass(kind, np.dtype)):
            raise Declined(f"a {kind.__name__}")


def _is_left_to_gate(step: Step) -> bool:
    """Whether it is a call such as `np.sort(a)`, to whose gate a site could add nothing."""
    is_function = step.kind is Kind.CALL and type(step.function) is _ArrayFunctionDispatcher
    return (
        is_function and step.function.__name__ in FUNCTIONS and type(step.operands[0]) is not Step
    )


def _is_quick(function: object, operands: list[Argument]) -> bool:
    """Arithmetic on Python's integers can take any time, and the original may have to repeat it."""
    if function in (operator.pow, operator.lshift) and {*map(type, operands)} == {int}:
        return abs(operands[0]) < 2**64 and operands[1] <= 1024
    return all(x.bit_length() <= 1024 for x in operands if type(x) is int)


def _check_slices(index: Argument) -> None:
    for part in index if type(index) is tuple else (index,):
        if (
            type(part) is slice
            and not {type(part.start), type(part.stop), type(part.step)} <= _INDICES
        ):
            raise Declined("a slice with computed bounds")


def _is_numpys_ufunc(function: Argument) -> bool:
    """Other ufuncs may call Python functions, or report errors in their own way."""
    return type(function) is np.ufunc and vars(np).get(function.__name__) is function


def _in_class(kind: type, name: str) -> object:
    """What a class or its bases hold under a name. This calls no method of a metaclass."""
    for base in _MRO(kind):
        if name in (namespace := _NAMESPACE(base)):
            return namespace[name]
    return _MISSING
