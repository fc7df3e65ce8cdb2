"""Reading what an expression names, without running any code of the program's.

Variables, plain attributes, items, views and arithmetic on numbers are evaluated at once. Work on
arrays becomes a tree of `Step`s. Anything else is declined before any of that work is done.
"""

import operator
from collections.abc import Sequence

from numpy import memmap, ndarray
from numpy._core._multiarray_umath import _ArrayFunctionDispatcher

from numbaops._core import attributes
from numbaops._core.types import Argument
from numbaops.accel._declining import Declined, is_programs_error
from numbaops.accel._numpy import FUNCTIONS
from numbaops.accel._statements import callees
from numbaops.accel._statements.patterns import Description
from numbaops.accel._statements.steps import (
    INTEGERS,
    OPERATOR_PASSES,
    OTHER_PASSES,
    Kind,
    Step,
    Steps,
    check_slices,
    is_basic,
    update_passes,
    warns_on_write,
)

_VIEWS = ("T", "real", "imag")
_ARRAY_ATTRIBUTES = (*_VIEWS, "shape", "size", "ndim", "dtype")


def read(description: Description, values: Sequence[object], min_size: int) -> tuple[Step, float]:
    """The steps, and NumPy's work for them, which is 0 if it is small. Raises `Declined`."""
    reader = Reader(values)
    (root,) = reader.read_each([description])
    if type(root) is not Step or _is_left_to_gate(root):
        return root, 0
    return root, reader.steps.work(min_size)


class Reader:
    """Has a method for each kind of description."""

    def __init__(self, values: Sequence[object]) -> None:
        self._values, self.steps = values, Steps()

    def read_each(self, descriptions: Sequence[Description]) -> list[Argument]:
        """Their values or steps, given those of the variables. Raises `Declined`."""
        try:
            return [*map(self._read, descriptions)]
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            if is_programs_error(error):
                raise
            raise Declined(f"it raises {type(error).__name__}") from None

    def _read(self, description: Description) -> Argument:
        kind = description[0]
        if kind == "name":
            return self._values[description[1]]
        if kind == "constant" or kind == "slices":
            return description[1]
        return getattr(self, "_" + kind)(*description[1:])

    def _tuple(self, *parts: Description) -> tuple[object, ...]:
        return tuple(map(self._read, parts))

    def _list(self, *parts: Description) -> list[object]:
        return list(map(self._read, parts))

    def _slice(self, *parts: Description) -> slice:
        return slice(*map(self._read, parts))

    def _attribute(self, base: Description, name: str) -> Argument:
        return _attribute_of(self._read(base), name)

    def _item(self, base: Description, index: Description) -> Argument:
        owner = self._read(base)
        if index[0] == "slices" and type(owner) is ndarray:
            return owner[index[1]]
        return self._item_of(owner, self._read(index))

    def _item_of(self, owner: Argument, index: Argument) -> Argument:
        kind = type(owner)
        if kind is dict and type(index) in (str, int):
            return owner[index]
        if kind in (list, tuple) and type(index) in INTEGERS:
            return owner[index]
        if kind not in (ndarray, memmap, Step):
            raise Declined(f"an item of a {kind.__name__}")
        if not is_basic(index):
            return self.steps.add(
                Kind.ITEM, None, [self.steps.unmapped(owner), index], OTHER_PASSES
            )
        if kind is Step:
            return self.steps.add(Kind.ITEM, None, [owner, index], 0)
        check_slices(index)
        if type(item := owner[index]) is not kind:
            self.steps.sources.append(owner)
        return item

    def _operator(self, name: str, *parts: Description) -> Argument:
        function, operands = getattr(operator, name), self._list(*parts)
        # Python warns of `~True`.
        if name == "invert" and type(operands[0]) is bool:
            raise Declined("~ on a bool")
        if name == "matmul":
            return self.steps.add(Kind.CALL, function, operands, 0)
        return self.steps.elementwise(function, operands, OPERATOR_PASSES)

    def _call(
        self, callee: Description, parts: Description, named: Description, has_gate: bool
    ) -> Argument:
        is_member = callee[0] == "attribute"
        owner, name = self._read(callee[1] if is_member else callee), is_member and callee[2]
        arguments, keywords = self._list(*parts), self._keywords(named)
        if name and type(owner) in (ndarray, memmap, Step):
            function, arguments = callees.method(name), [owner, *arguments]
        elif name in ("reduce", "accumulate") and callees.is_numpys_ufunc(owner):
            function = getattr(owner, name)
        else:
            function = _attribute_of(owner, name) if name else owner
            return callees.of_function(self.steps, function, arguments, keywords, has_gate)
        return callees.of_numpys(self.steps, function, arguments, keywords, has_gate)

    def _keywords(self, named: Description) -> dict[str, Argument]:
        keywords: dict[str, Argument] = {}
        for name, part in named:
            more = {name: self._read(part)} if name else self._read(part)
            if type(more) is not dict or {*map(type, more)} - {str} or more.keys() & keywords:
                raise Declined("keywords that aren't a plain dict")
            keywords |= more
        return keywords

    def _assign(self, target: Description, value: Description) -> Step | None:
        (array, index), source = self._assigned(target), self._read(value)
        if index is not ...:
            return self.steps.add(Kind.ASSIGN, None, [array, index, source], OTHER_PASSES)
        if type(source) is not Step or source.kind is not Kind.ELEMENTWISE:
            return None
        sources = [*self.steps.sources]
        step = self.steps.add(Kind.ASSIGN, None, [array, ..., source], OPERATOR_PASSES)
        return step._replace(keywords={"sources": sources})

    def _assigned(self, target: Description) -> tuple[Argument, Argument]:
        """The array and the index. A basic index has been applied, and `...` takes its place."""
        array, index = self.steps.unmapped(self._read(target[1])), self._read(target[2])
        if type(array) is not ndarray:
            raise Declined(f"an item of a {type(array).__name__}")
        # An item of an array of objects may be an array, which is replaced and not written to.
        if array.dtype.hasobject:
            raise Declined(f"dtype {array.dtype}")
        if not is_basic(index):
            return _writable(array), index
        check_slices(index)
        return _writable(array)[index], ...

    def _update(self, name: str, target: Description, value: Description) -> Step | None:
        if type(array := self._updated(target)) is not ndarray or name == "imatmul":
            return None
        passes: float = OPERATOR_PASSES
        source = self.steps.unmapped(self._read(value))
        if type(source) is not Step or source.kind is not Kind.ELEMENTWISE:
            passes = update_passes(array)
        return self.steps.add(Kind.UPDATE, getattr(operator, name), [array, source], passes)

    def _updated(self, target: Description) -> Argument:
        """Python ends `x.a += ...` by storing the same array again, which must have no effect."""
        if target[0] == "name":
            array, is_plain = self._read(target), True
        elif target[0] == "item":
            array = self._item_of(owner := self._read(target[1]), self._read(target[2]))
            is_array = type(owner) in (ndarray, memmap)
            is_plain = owner.dtype != object if is_array else type(owner) in (list, dict)
        else:
            array = _attribute_of(owner := self._read(target[1]), target[2])
            is_plain = attributes.is_own(owner, target[2])
        return _writable(self.steps.unmapped(array)) if is_plain else None


def _attribute_of(owner: Argument, name: str) -> Argument:
    kind = type(owner)
    if kind in (ndarray, memmap) and name in _ARRAY_ATTRIBUTES:
        return getattr(owner, name)
    if kind is not Step:
        try:
            return attributes.read(owner, name)
        except attributes.Computed as reason:
            raise Declined(str(reason)) from None
    elif name in _VIEWS:
        return Step(Kind.ATTRIBUTE, name, [owner])
    raise Declined(f"the attribute {name} is computed")


def _writable(array: Argument) -> Argument:
    if warns_on_write(array):
        raise Declined("NumPy warns of writing to a result of np.broadcast_arrays")
    return array


def _is_left_to_gate(step: Step) -> bool:
    """Whether it is a call such as `np.sort(a)`, to whose gate a site could add nothing."""
    is_function = step.kind is Kind.CALL and type(step.function) is _ArrayFunctionDispatcher
    return (
        is_function and step.function.__name__ in FUNCTIONS and type(step.operands[0]) is not Step
    )
