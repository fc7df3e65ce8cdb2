"""One expression, given as a tree, for the accelerator: a kernel's result or a clean refusal.

A method that gives None or False has changed nothing, and the caller runs the original code. That
happens whenever NumPy would warn or raise, so no warning has to be imitated here.
"""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout
from numbaops._core.types import Argument
from numbaops._fusion import elision, expression, memory, operations, reductions, sites
from numbaops._fusion.expression import Expression, Plan
from numbaops._fusion.node import Node, Scalar, leaf
from numbaops._fusion.operations import Function

# The number of a leaf, or a function and the trees of its operands.
Tree: TypeAlias = int | tuple[Any, ...]

# Their operands after the first can decide which ufunc runs, by their values.
_CHOOSING = (operator.pow, np.power, np.clip, np.astype)
_CONSTANTS = operations.SCALARS | {type(None), str, type}
_KEPT_PLANS, _MOST_ARRAYS = 256, 24


class _Split(NamedTuple):
    """A tree whose subtrees without arrays have become further leaves."""

    tree: Tree
    # For each of those leaves, a function and the numbers of its operands.
    steps: list[tuple[Function, list[int]]]
    # The leaves whose values the plan depends on.
    pinned: list[int]


class _Bound(NamedTuple):
    """A plan, and the numbers of the leaves that are its arrays and its scalars."""

    plan: Plan
    arrays: list[int]
    # Each with its dtype, or with its value if it is no leaf.
    scalars: list[Scalar]


class _Call(NamedTuple):
    plan: Plan
    arrays: list[np.ndarray]
    environment: np.ndarray
    is_quiet: bool


class Statement:
    """An expression to evaluate many times. A root such as `operator.iadd` updates a leaf."""

    def __init__(self, tree: Tree) -> None:
        assert isinstance(tree, tuple)
        self._updates = tree[1] if tree[0] in operations.IN_PLACE else None
        self._tree = tree
        # For a target of another dtype, the statement that also converts to it.
        self._converting: Statement | None = None
        self._splits: dict[Hashable, _Split | None] = {}
        self._bound: dict[Hashable, _Bound | None] = {}

    def layout(self, *leaves: Argument) -> Layout | None:
        """That of the result. Nothing is compiled."""
        call = self._prepare(leaves)
        return call and call.plan.producer.result

    def evaluate(self, *leaves: Argument, spare: Sequence[np.ndarray] = ()) -> np.ndarray | None:
        """The result, as a new array or in one of the `spare` leaves. A refusal may spoil those."""
        if self._updates is not None or (call := self._prepare(leaves)) is None:
            return None
        place = call.plan.producer.result
        for out in spare:
            if layout.of(out) == place and out.dtype.char == place.dtype.char:
                return _run(call, out, place)
        return _run(call, call.plan.new_result(), place)

    def update(self, *leaves: Argument) -> bool:
        """Do the root's update, and tell whether that was possible."""
        if self._updates is None or (call := self._prepare(leaves)) is None:
            return False
        target, (shape, _, dtype) = leaves[self._updates], call.plan.producer.result
        fits = type(target) is np.ndarray and (shape, dtype) == (target.shape, target.dtype)
        return fits and _store(call, target, call.arrays)

    def assign(
        self, target: Argument, *leaves: Argument, sources: Sequence[np.ndarray] = ()
    ) -> bool:
        """Do `target[...] = expression`, and tell whether that was possible.

        `sources` are the arrays that the leaves were computed from. A refusal leaves them intact.
        """
        if type(target) is not np.ndarray or self._updates is not None:
            return False
        if (call := self._prepare(leaves)) and call.plan.producer.result.dtype != target.dtype:
            self._converting = self._converting or Statement((np.astype, self._tree, len(leaves)))
            call = self._converting._prepare((*leaves, target.dtype))
        if not (call and _fits(call.plan.producer.result.shape, target)):
            return False
        return _store(call, target, [*sources, *(x for x in leaves if type(x) is np.ndarray)])

    def reduce(
        self,
        function: Function,
        args: Sequence[Argument],
        kwargs: Mapping[str, Argument],
        *leaves: Argument,
    ) -> Any:
        """Our version of `function(expression, *args, **kwargs)`, a reduction or a scan."""
        entry = reductions.entry_for(function.__name__)
        if entry is None or self._updates is not None or (call := self._prepare(leaves)) is None:
            return None
        plan = call.plan
        if (consumer := reductions.consumer_of(entry, plan.producer.result, args, kwargs)) is None:
            return None
        outcome = reductions.run(consumer, plan.producer, [*call.arrays, call.environment])
        if outcome is None:
            stored = _run(call, plan.new_result(), plan.producer.result)
            return None if stored is None else consumer.op.deliver(consumer.on_stored(stored))
        if plan.needs_numpy(call.environment, call.is_quiet):
            return None
        outcome[1]()
        return consumer.op.deliver(outcome[0])

    def _prepare(self, leaves: Sequence[Argument]) -> _Call | None:
        values = [x[()] if type(x) is np.ndarray and not x.ndim else x for x in leaves]
        kinds = tuple(map(type, values))
        if (split := self._splits.get(kinds)) is None and kinds not in self._splits:
            split = self._splits[kinds] = _split(self._tree, kinds)
        if not split or (split.steps and not _compute_scalars(split.steps, values)):
            return None
        key: Any = [
            (type(x.dtype), x.dtype, x.shape, x.strides) if type(x) is np.ndarray else type(x)
            for x in values
        ]
        key = (*key, *[values[k] for k in split.pinned])
        if (bound := self._bound.get(key)) is None and key not in self._bound:
            if len(self._bound) >= _KEPT_PLANS:
                self._bound.clear()
            bound = _bind(split.tree, values)
            # A scalar's value can be the reason for a refusal, and the next call may bring another.
            if bound or _are_ordinary(values):
                self._bound[key] = bound
        if not bound:
            return None
        scalars = [
            value if source < 0 else operations.converted(values[source], value.dtype)
            for value, source in bound.scalars
        ]
        plan, is_quiet = bound.plan, True
        if plan.may_warn:
            modes = np.geterr()
            if modes["under"] != "ignore":
                return None
            is_quiet = sites.ignores_errors(modes)
        for scalar in scalars:
            if scalar is None:
                return None
        environment = plan.environment(scalars, is_quiet)  # type: ignore[arg-type]
        return _Call(plan, [values[k] for k in bound.arrays], environment, is_quiet)


def _run(call: _Call, out: np.ndarray, place: Layout) -> np.ndarray | None:
    plan, arrays, environment, is_quiet = call
    expression.kernel(plan, place)(*arrays, environment, out)
    return None if plan.needs_numpy(environment, is_quiet) else out


def _store(call: _Call, target: np.ndarray, sources: Sequence[np.ndarray]) -> bool:
    if not (target.flags.writeable and target.size and expression.has_distinct_elements(target)):
        return False
    plan = call.plan
    if call.is_quiet and not plan.truncates:
        overlapping = (x for x in call.arrays if memory.may_overlap(x, target))
        is_direct = all(expression.is_same_view(x, target) for x in overlapping)
    else:
        # After a refusal the original statement needs its inputs, and may raise before it writes.
        is_direct = (
            not any(memory.may_overlap(x, target) for x in sources)
            and sites.only_warns(np.geterr())
            and "error" not in sites.warning_actions()
        )
    if is_direct:
        return _run(call, target, layout.of(target)) is not None
    result = _run(call, plan.new_result(), plan.producer.result)
    if result is not None:
        expression.copy(result, target)
    return result is not None


def _fits(shape: tuple[int, ...], target: np.ndarray) -> bool:
    pairs = zip(shape[::-1], target.shape[::-1], strict=False)
    return len(shape) <= target.ndim and all(own in (1, wanted) for own, wanted in pairs)


def _are_ordinary(values: Sequence[Argument]) -> bool:
    """Whether every dtype can hold each of the Python numbers."""
    return all(0 <= abs(x) == x.real < 128 for x in values if type(x) in (int, float, complex))


def _split(tree: Tree, kinds: Sequence[type]) -> _Split | None:
    if not all(x is np.ndarray or x in _CONSTANTS or issubclass(x, np.dtype) for x in kinds):
        return None
    steps: list[tuple[Function, list[int]]] = []
    pinned: list[int] = []

    def is_scalar(tree: Tree) -> bool:
        return isinstance(tree, int) and (tree >= len(kinds) or kinds[tree] is not np.ndarray)

    def visit(tree: Tree) -> Tree:
        if isinstance(tree, int):
            return tree
        function, operands = tree[0], [visit(operand) for operand in tree[1:]]
        scalars: list[Any] = [*filter(is_scalar, operands)]
        if len(scalars) == len(operands):
            steps.append((function, scalars))
            return len(kinds) + len(steps) - 1
        if function in _CHOOSING or function is operator.ipow:
            pinned.extend(x for x in operands[1:] if isinstance(x, int) and is_scalar(x))
        return function, *operands

    tree = visit(tree)
    is_quiet = all(function is not np.astype for function, _ in steps)
    return _Split(tree, steps, pinned) if isinstance(tree, tuple) and is_quiet else None


def _compute_scalars(steps: Sequence[tuple[Function, list[int]]], values: list[Argument]) -> bool:
    try:
        with np.errstate(all="raise"):
            for function, numbers in steps:
                result = function(*[values[k] for k in numbers])
                values.append(result[()] if type(result) is np.ndarray else result)
    except (ArithmeticError, TypeError, ValueError):
        return False
    return True


def _bind(tree: Tree, values: Sequence[Argument]) -> _Bound | None:
    leaves = [leaf(x) if type(x) is np.ndarray else Scalar(x, k) for k, x in enumerate(values)]
    if not isinstance(root := _node_of(tree, leaves, is_root=True), Node):
        return None
    whole = Expression(root)
    numbers = {id(node): k for k, node in enumerate(leaves)}
    arrays = [numbers[id(node)] for node in whole.arrays]
    return _Bound(whole.plan, arrays, whole.scalars) if len(arrays) <= _MOST_ARRAYS else None


def _node_of(
    tree: Tree, leaves: Sequence[Node | Scalar], is_root: bool = False
) -> Node | Scalar | None:
    if isinstance(tree, int):
        return leaves[tree]
    function: Any = operations.IN_PLACE.get(tree[0], tree[0]) if is_root else tree[0]
    operands = [_node_of(operand, leaves) for operand in tree[1:]]
    if any(operand is None for operand in operands):
        return None
    node = operations.record(function, *operands)
    if node and node.needs_check:
        # The plan serves later calls too, whose arrays have other values.
        return None
    if node and function is tree[0] and elision.reuse_matters(node):
        return elision.with_reuse(function, node, [type(x) is tuple for x in tree[1:]])
    return node
