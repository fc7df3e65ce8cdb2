"""One call of a fused function: its pending nodes, and when they have to be computed."""

import collections
import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from numbaops._core import layout, programs, saved_for_backward
from numbaops._cpu.compile import jit
from numbaops._fusion import expression, reductions, replay, sites
from numbaops._fusion.expression import Expression
from numbaops._fusion.node import Node, Storage, leaf
from numbaops._fusion.reductions import Consumer
from numbaops._fusion.sites import Site

# A longer program would take long to compile, and run out of registers.
_MOST_OPERATIONS, _MOST_ARRAYS = 40, 12
# More results than this, all unused, would hold on to too much memory.
_MOST_PENDING = 256
# So would this many large arrays that only pending operations still refer to.
_MOST_ABANDONED = 3
# An operand that may change unseen is copied if it is this many times smaller than the result.
_COPIED_RATIO = 8


class Recording:
    """Its methods that take or change nodes must be called under its `lock`."""

    # Whether operations may still be deferred.
    is_open = True
    # Whether the function catches exceptions, so that it matters where a warning becomes one.
    has_handlers = True

    def __init__(self, log: list[str] | None = None) -> None:
        self.lock, self.log = threading.RLock(), log
        self._pending: list[Node] = []
        self._filters, self._filter_items = sites.filters(), [*sites.filters()]
        self._postponed: list[Callable[[], None]] = []
        # The storages of the large temporaries that pending operations read.
        self._temporaries: weakref.WeakSet[Storage] | None = None

    def note(self, text: str) -> None:
        """Add a line to the explanation, if one is wanted."""
        if self.log is not None:
            self.log.append(text)

    def defer(self, node: Node, frame: FrameType) -> bool:
        """Take on a new node, and compute it now if waiting is unsafe. False if NumPy must."""
        urgency = None
        if node.operation.may_warn:
            modes = np.geterr()
            if modes["under"] != "ignore":
                self.note("NumPy computes, since np.errstate asks for underflows")
                return False
            if not sites.ignores_errors(modes):
                node.site = Site(frame.f_code.co_filename, frame.f_lineno, frame.f_globals, modes)
                urgency = self._urgency(node, modes)
        node.storage = Storage()
        if self._temporaries and len(self._temporaries) >= _MOST_ABANDONED:
            self._release(self._temporaries)
        urgency = self._protect(node, node.operation.size) or urgency
        if node.weight > _MOST_ARRAYS:
            self._shorten(node)
        self._pending.append(node)
        if urgency:
            self.compute(node, urgency, is_new=True)
        elif len(self._pending) > _MOST_PENDING:
            self.flush("many results are waiting")
        return True

    def compute(self, node: Node, reason: str, is_new: bool = False) -> np.ndarray:
        """The value of a node. If it `is_new`, its own warnings are issued whatever the filters."""
        if node.value is None:
            whole = self._expression(node)
            self._store(whole, value := whole.plan.new_result(), reason, node if is_new else None)
            node.settle(value)
            self._prune()
        return node.value  # type: ignore[return-value]

    def assign(self, node: Node, target: np.ndarray) -> None:
        """Write a node's result into `target`, without a temporary if that is safe."""
        if node.value is None:
            whole = self._expression(node)
            overlapping = [x for x in whole.values()[0] if np.may_share_memory(x, target)]
            # NumPy needs the operands again to explain a warning.
            if whole.plan.truncates or any(x.site for x in whole.nodes):
                is_direct = not overlapping and "error" not in sites.warning_actions()
            else:
                is_direct = all(expression.is_same_view(x, target) for x in overlapping)
            if is_direct:
                self._store(whole, target, "assigned")
                return self._prune()
        expression.copy(self.compute(node, "its target is among its operands"), target)

    def consume(self, node: Node, consumer: Consumer, is_named: Callable[[], bool]) -> Any:
        """A reduction's or a scan's result for a node."""
        name = consumer.op.name
        if node.is_costly and is_named():
            self.compute(node, "it has a name, and is too costly to compute twice")
        if node.value is None:
            whole = self._expression(node)
            (arrays, scalars), plan = whole.values(), whole.plan
            is_quiet = not any(x.site for x in whole.nodes)
            environment = plan.environment(scalars, is_quiet)
            outcome = reductions.run(consumer, plan.producer, [*arrays, environment])
            needs_numpy = plan.needs_numpy(environment, is_quiet)
            if outcome and not (needs_numpy and plan.truncates):
                self._describe(whole, f"{name} of ", "")
                self._report(
                    whole, replay.witnesses(plan.program, arrays, scalars) if needs_numpy else {}
                )
                self._prune()
                outcome[1]()
                return outcome[0]
            self.compute(node, f"{name} can't read these operands in the order of their result")
        self.note(f"kernel: {name} of a stored array")
        return consumer.on_stored(node.value)  # type: ignore[arg-type]

    def flush(self, reason: str, storages: Sequence[Storage] | None = None) -> None:
        """Compute all that reads the `storages`, or everything."""
        if not self._pending:
            return
        nodes = self._pending
        # A warning that becomes an exception must come before any later write.
        if storages is not None and "error" not in sites.warning_actions():
            known: dict[Node, bool] = {}
            nodes = [node for node in nodes if _reads(node, storages, known)]
        for node in nodes:
            if node.is_held:
                self.compute(node, reason)
        for node in reversed(nodes):
            if node.site:
                self.compute(node, "unused, but it may warn")

    def expose(self, node: Node, reason: str) -> np.ndarray:
        """A node's value, for code that may keep it and write to it."""
        value = self.compute(node, reason)
        if not node.storage.is_exposed:
            self.flush(reason, [node.storage])
            node.storage.is_exposed = True
            if self.is_open:
                self.note(f"not fused: {reason}, which makes a plain array")
        return value

    def close(self) -> None:
        """Compute all that is left, and issue the warnings that had to wait."""
        try:
            self.flush("returned")
            for warn in self._postponed:
                warn()
        finally:
            self.is_open, self._postponed = False, []
            # After a warning that became an exception, what has escaped must still get its value.
            for node in self._pending:
                node.site = None
            self.flush("returned")

    def _urgency(self, node: Node, modes: Any) -> str | None:
        """Why a node's warning can't wait. If it would be ignored, the node owes none."""
        if not sites.only_warns(modes):
            return "np.errstate may raise here"
        if not self._has_first_filters():
            if sites.warning_actions() != {"ignore"}:
                return "the warning filters have changed"
            node.site = None
        elif self.has_handlers and "error" in sites.warning_actions():
            return "a warning would be an exception that the function may catch"
        return None

    def _has_first_filters(self) -> bool:
        return (filters := sites.filters()) is self._filters and filters == self._filter_items

    def _protect(self, node: Node, size: int) -> str | None:
        """Copy the small operands that may change unseen. A large one is a reason not to wait."""
        reason = None
        for k, operand in enumerate(node.operands):
            if type(operand) is not Node:
                continue
            if operand.value is None:
                if not hasattr(operand, "storage"):
                    # A function such as `nan_to_num` is made of several new nodes.
                    operand.storage = Storage()
                    reason = self._protect(operand, size) or reason
                elif operand.operation.size < size:
                    self.compute(operand, "it is broadcast")
            elif operand.storage.is_exposed and not saved_for_backward.is_read_only(operand.value):
                if operand.value.size * _COPIED_RATIO > size:
                    reason = "an operand is a plain array, which may change unseen"
                else:
                    copy = leaf(operand.value.copy("K"))
                    copy.storage = Storage()
                    node.operands = (*node.operands[:k], copy, *node.operands[k + 1 :])
            elif operand.storage.owner and operand.value.size * _COPIED_RATIO > size:
                self._temporaries = self._temporaries or weakref.WeakSet()
                self._temporaries.add(operand.storage)
        return reason

    def _release(self, temporaries: weakref.WeakSet[Storage]) -> None:
        """Compute what keeps several temporaries alive that NumPy would have freed by now."""
        self._prune()
        abandoned = [storage for storage in temporaries if storage.is_abandoned]
        if len(abandoned) >= _MOST_ABANDONED:
            self.flush("its operands would take too much memory", abandoned)
            temporaries -= set(abandoned)

    def _shorten(self, node: Node) -> None:
        while True:
            whole = Expression(node)
            node.weight = len(whole.nodes) + len(whole.arrays)
            if len(whole.nodes) <= _MOST_OPERATIONS and len(whole.arrays) <= _MOST_ARRAYS:
                return
            self.compute(max(whole.nodes[:-1], key=lambda x: x.weight), "the expression is long")

    def _expression(self, root: Node) -> Expression:
        """That of `root`, once its costly parts that are needed elsewhere too have been stored."""
        whole = Expression(root)
        if root.is_costly:
            uses = collections.Counter(id(x) for node in whole.nodes for x in node.operands)
            for node in whole.nodes[-2::-1]:
                is_shared = node.uses > uses[id(node)] or (node.is_held and self.is_open)
                if node.is_costly and is_shared:
                    self.compute(node, "it is used again, and too costly to compute twice")
                    return self._expression(root)
        return whole

    def _store(
        self, whole: Expression, out: np.ndarray, reason: str, new: Node | None = None
    ) -> None:
        (arrays, scalars), plan = whole.values(), whole.plan
        is_quiet, found = not any(node.site for node in whole.nodes), {}
        try:
            kernel = expression.kernel_if_compiled(plan, layout.of(out))
        except jit.NotCompiled:
            found = replay.witnesses(plan.program, arrays, scalars, out)
            reason += "; NumPy stood in while it was compiled"
        else:
            kernel(*arrays, environment := plan.environment(scalars, is_quiet), out)
            if plan.needs_numpy(environment, is_quiet):
                found = replay.witnesses(
                    plan.program, arrays, scalars, out if plan.truncates else None
                )
        self._describe(whole, "", f", stored ({reason})")
        self._report(whole, found, new)

    def _report(self, whole: Expression, found: dict[int, Any], new: Node | None = None) -> None:
        """Issue the warnings that the nodes owe, or keep them until the first filters are back."""
        owed = [(whole.nodes[k], whole.nodes[k].site, operands) for k, operands in found.items()]
        for node in whole.nodes:
            node.site = None
        for node, site, operands in owed:
            if site:
                function = programs.numpy_function(node.operation.instruction)
                warn = functools.partial(site.warn, function, operands)
                if node is new or self._has_first_filters() or not self.is_open:
                    warn()
                else:
                    self._postponed.append(warn)

    def _describe(self, whole: Expression, before: str, after: str) -> None:
        if self.log is not None:
            self.note(f"kernel: {before}{programs.describe(whole.plan.producer)}{after}")

    def _prune(self) -> None:
        self._pending = [x for x in self._pending if x.value is None and (x.site or x.is_held)]


def _reads(node: Node, storages: Sequence[Storage], known: dict[Node, bool]) -> bool:
    """Whether computing a node would read one of the `storages`."""
    if node not in known:
        operands = [x for x in node.operands if isinstance(x, Node)] if node.value is None else []
        known[node] = any(x.storage in storages or _reads(x, storages, known) for x in operands)
    return known[node]
