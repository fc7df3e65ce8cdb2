"""Computing the steps of an expression, with each tree of elementwise ones as a single kernel.

Only the last step may write to the program's arrays, so a refusal before it changes nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from numbaops._core.types import Argument
from numbaops._cpu.compile.jit import NotCompiled
from numbaops._cpu.threads import pool
from numbaops._fusion.statement import Statement, Tree
from numbaops.accel import _attempts, _profile
from numbaops.accel._declining import LEAST_PASSES, REFUSED, SPARE_BYTES, Declined
from numbaops.accel._statements import c_functions, indexing, reductions, updates
from numbaops.accel._statements.steps import (
    Kind,
    Step,
    broadcast_size,
    check_order_is_settled,
    is_basic,
    update_passes,
)


class _Fused(NamedTuple):
    """A tree of elementwise steps, whose other operands have been computed."""

    tree: Tree
    statement: Statement
    leaves: list[Argument]
    # Those of the leaves that were computed for it, and so may be overwritten.
    temporaries: list[ndarray]


class Evaluation:
    """Has a method for each kind of step."""

    def __init__(
        self, root: Step, statements: dict[object, Statement], min_size: int, owed: list[str]
    ) -> None:
        """`statements` is the site's cache of fused trees. Warnings that are due go in `owed`."""
        self._root, self._statements, self._min_size = root, statements, min_size
        # Until something has been computed, it costs nothing to leave all to the original.
        self._has_computed = False
        self._owed = owed
        # The root's statement, if its leaves needed no computing and its kernel has run.
        self.only_statement: Statement | None = None

    def run(self, *, waits: bool) -> object:
        """The value of the root, which has no meaning for an assignment. Raises `Declined`.

        Unless it `waits` for drafts, NumPy stands in for the kernels that aren't compiled yet.
        """
        with _attempts.attempt(_profile.STATEMENTS, is_exact=not waits):
            return self.value(self._root)

    def value(self, step: Argument) -> Argument:
        """That of a step, or of a tuple or list with steps."""
        if type(step) is tuple or type(step) is list:
            return type(step)(map(self.value, step))
        if type(step) is not Step:
            return step
        result = getattr(self, "_" + step.kind.name.lower())(step)
        self._has_computed = True
        return result

    def _elementwise(self, step: Step) -> Argument:
        return self._computed(self._fuse(step), step)

    def _attribute(self, step: Step) -> Argument:
        return getattr(self.value(step.operands[0]), step.function)

    def _item(self, step: Step) -> Argument:
        array, index = self.value(step.operands)
        if is_basic(index) or type(array) is not ndarray:
            return array[index]
        try:
            return indexing.select(array, index)
        except (Declined, NotCompiled):
            self._raise_unless_invested(step)
        return array[index]

    def _assign(self, step: Step) -> None:
        target, index, source = step.operands
        if index is not ...:
            return indexing.assign(target, self.value(index), self.value(source))
        fused = self._fuse(source)
        if not fused.statement.assign(target, *fused.leaves, **step.keywords):
            raise Declined(REFUSED)
        self._note(fused)

    def _update(self, step: Step) -> None:
        target, source = step.operands
        fused = None
        if type(source) is Step and source.kind is Kind.ELEMENTWISE:
            fused = self._fuse(step)
            tree: Tree = fused.tree[2]  # type: ignore[index]
            read = [fused.leaves[k] for k in _leaves_of(tree)]
            # The kernel may need a temporary like the target, where NumPy's is only like the value.
            if broadcast_size(x.shape for x in read if type(x) is ndarray) >= target.size:
                if not fused.statement.update(*fused.leaves):
                    raise Declined(REFUSED)
                return self._note(fused)
        is_large = target.size * update_passes(target) >= LEAST_PASSES * self._min_size
        if not (is_large and target.size and target.ndim and pool.width() > 1):
            raise Declined("NumPy updates it in one pass, which threads wouldn't speed up")
        value = _unfused(tree, fused.leaves) if fused else self.value(source)
        self._owed += updates.on_threads(step.function, target, value)

    def _call(self, step: Step) -> Argument:
        function, (data, *arguments) = step.function, step.operands
        arguments = self.value(arguments)
        keywords = {name: self.value(x) for name, x in step.keywords.items()}
        twin = reductions.twin(function)
        options = twin.options(arguments, keywords) if twin else {}
        if twin and type(data) is Step and data.kind is Kind.ELEMENTWISE:
            fused = self._fuse(data)
            result = twin.fused(fused.statement, fused.leaves, options, self._min_size)
            if result is not None:
                return result
            data = self._computed(fused, data)
        arguments = [data := self.value(data), *arguments]
        is_large = _size(arguments) >= self._min_size
        try:
            if not is_large:
                raise Declined("small arrays")
            if twin:
                return twin.plain(data, options)
            return c_functions.answer(function, arguments, keywords, may_write=step is self._root)
        except (Declined, NotCompiled):
            # The gate would answer this in its own way, or let NumPy warn.
            if is_large and twin and not twin.is_exact(data, options):
                raise
            self._raise_unless_invested(step)
        if not c_functions.is_silent(function, arguments, keywords):
            raise Declined("NumPy might warn, or write to an array")
        with _attempts.raising_float_errors():
            return function(*arguments, **keywords)

    def _note(self, fused: _Fused) -> None:
        self.only_statement = None if self._has_computed else fused.statement

    def _raise_unless_invested(self, step: Step) -> None:
        """Pass on the refusal in hand, unless work would be lost or a kernel may still follow."""
        if step is self._root and not self._has_computed:
            raise

    def _fuse(self, root: Step) -> _Fused:
        leaves: list[Argument] = []
        tree = _tree(root, leaves, {}, is_root=True)
        temporaries = []
        if Step in map(type, leaves):
            steps, leaves = leaves, self._computed_leaves(leaves)
            check_order_is_settled(leaves)
            made = (x for x, step in zip(leaves, steps, strict=True) if type(step) is Step)
            temporaries = [x for x in made if type(x) is ndarray and x.flags.owndata]
        if (statement := self._statements.get(tree)) is None:
            statement = self._statements[tree] = Statement(tree)
        return _Fused(tree, statement, leaves, temporaries)

    def _computed_leaves(self, leaves: list[Argument]) -> list[Argument]:
        """A kernel needs all its operands at once, whereas NumPy frees each when it has used it."""
        values, held = [], []
        for leaf in leaves:
            values.append(value := self.value(leaf))
            if type(leaf) is Step and type(value) is ndarray:
                held.append(value.nbytes)
            if sum(sorted(held)[:-2]) > SPARE_BYTES:
                raise Declined("its operands would take too much memory at once")
        return values

    def _computed(self, fused: _Fused, step: Step) -> Argument:
        shapes = (x.shape for x in fused.leaves if type(x) is ndarray)
        size = _size(fused.leaves)
        if size and (size >= self._min_size or broadcast_size(shapes) >= self._min_size):
            try:
                result = fused.statement.evaluate(*fused.leaves, spare=fused.temporaries)
                if result is None:
                    raise Declined(REFUSED)
                if step is self._root:
                    self._note(fused)
                return result
            except NotCompiled:
                self._raise_unless_invested(step)
        return _unfused(fused.tree, fused.leaves)


def _tree(step: Argument, leaves: list[Argument], numbers: dict[int, int], is_root: bool) -> Tree:
    """The tree of elementwise steps. An array that is named twice is one leaf."""
    if type(step) is Step and (is_root or step.kind is Kind.ELEMENTWISE):
        return step.function, *[_tree(x, leaves, numbers, False) for x in step.operands]
    if type(step) is ndarray and (number := numbers.setdefault(id(step), len(leaves))) < len(
        leaves
    ):
        return number
    leaves.append(step)
    return len(leaves) - 1


def _leaves_of(tree: Tree) -> list[int]:
    return [tree] if isinstance(tree, int) else [k for part in tree[1:] for k in _leaves_of(part)]


def _unfused(tree: Tree, leaves: list[Argument]) -> Argument:
    """NumPy's own result for a tree. Raises `Declined`."""
    check_order_is_settled(leaves)
    if any(np.result_type(x).kind not in "biuf" for x in leaves if x is not None):
        raise Declined("complex values or times")
    with _attempts.raising_float_errors():
        return _by_numpy(tree, leaves)


def _by_numpy(tree: Tree, leaves: list[Argument]) -> Argument:
    if isinstance(tree, int):
        return leaves[tree]
    function, *operands = tree
    if function is np.astype:
        return _by_numpy(operands[0], leaves).astype(_by_numpy(operands[1], leaves))
    if len(operands) == 2:
        # With no other reference to a temporary, NumPy writes the result into it.
        return function(_by_numpy(operands[0], leaves), _by_numpy(operands[1], leaves))
    return function(*[_by_numpy(operand, leaves) for operand in operands])


def _size(value: Argument) -> int:
    """The size of the largest array in a value."""
    if type(value) is tuple or type(value) is list:
        return max(map(_size, value), default=0)
    return value.size if type(value) is ndarray else 0
