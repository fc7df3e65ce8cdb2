"""One call of a fused function: its pending nodes, and when they have to be computed."""

import collections
import functools
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from types import FrameType
from typing import Any

import numpy as np

from numbaops._core import programs
from numbaops._fusion import expression, memory, reductions, replay, sites, special_values, views
from numbaops._fusion.expression import Expression
from numbaops._fusion.node import Node, Storage, leaf
from numbaops._fusion.owed_warnings import OwedWarnings
from numbaops._fusion.reachability import Survey
from numbaops._fusion.reductions import Consumer
from numbaops._fusion.running import Run
from numbaops._fusion.sites import Site

# A longer program would take long to compile, and run out of registers.
_MOST_OPERATIONS, _MOST_ARRAYS = 40, 12
# More results than this, all unused, would hold on to too much memory.
_MOST_PENDING = 256
# So would this many large arrays that only pending operations still refer to.
_MOST_ABANDONED = 3
# An operand that may change unseen is copied if it is this many times smaller than the result.
_COPIED_RATIO = 8
# The owner of a plain array that the function has made, and may drop at any time.
_NOBODY = weakref.ref(set[None]())
_new_site = functools.partial(tuple.__new__, Site)


class Recording:
    """Its methods that take or change nodes must be called under its `lock`.

    A `survey` tells what the function's code may do. Without one, that is anything.
    """

    # Whether operations may still be deferred.
    is_open = True
    # Whether none has been, and no reduction has become ours.
    is_idle = True
    # Whether the function catches exceptions, so that it matters where a warning becomes one.
    has_handlers = True
    # Whether it may write to an array at all.
    _may_write = True
    # The storages of the large temporaries that pending operations read.
    _temporaries: weakref.WeakSet[Storage] | None = None
    # Those of the plain arrays that they read, by the id of the memory's owner.
    _plain: weakref.WeakValueDictionary[int, Storage] | None = None
    # The pending views, each with its base.
    _views: weakref.WeakKeyDictionary[Node, tuple[Node, views.Viewer]] | None = None

    def __init__(self, log: list[str] | None = None, survey: Survey | None = None) -> None:
        self.lock, self.log, self._survey = threading.RLock(), log, survey
        self.pending: list[Node] = []
        self._owed = OwedWarnings()
        if survey:
            self.has_handlers, self._may_write = survey.has_handlers, survey.may_write

    def note(self, text: str) -> None:
        """Add a line to the explanation, if one is wanted."""
        if self.log is not None:
            self.log.append(text)

    def plain(self, array: np.ndarray) -> Node:
        """The node of an array that the user's code holds itself."""
        if self._plain is None:
            self._plain = weakref.WeakValueDictionary()
        node = leaf(array)
        node.storage = storage = self._plain.setdefault(id(memory.owner_of(array)), Storage())
        if not storage.is_exposed:
            storage.is_exposed = True
            storage.owner = None if self._survey and self._survey.may_reach(array) else _NOBODY
        return node

    def view(self, base: Node, viewer: views.Viewer, part: str | None, fewest: int) -> Node | None:
        """A pending view of a pending node, as `views.of_pending` gives it."""
        # Only this recording can compute it, and the nodes of tensors outlive theirs.
        node = views.of_pending(base, viewer, part, fewest) if self._survey else None
        if node is not None:
            self._views = self._views or weakref.WeakKeyDictionary()
            self._views[node] = base, viewer
            if len(self.pending) > _MOST_PENDING:
                self._prune()
            self.pending.append(node)
        return node

    def owns_memory(self, node: Node) -> bool:
        """Whether a node's array is no view."""
        return node not in (self._views or ()) if node.value is None else node.value.base is None

    def has_aliases(self, node: Node) -> bool:
        """Whether a node is a pending view, or the base of one."""
        return any(node in (view, base) for view, (base, _) in (self._views or {}).items())

    def defer(self, node: Node, frame: FrameType, may_wait: bool = True) -> bool:
        """Take on a new node, and compute it now if waiting is unsafe. False if NumPy must.

        Unless it `may_wait`, the caller is about to have it computed.
        """
        if node.needs_check and not self._passes_check(node):
            self.note(f"not fused: NumPy's {node.operation.instruction.name} has a special case")
            return False
        urgency, self.is_idle = None, False
        if node.operation.may_warn:
            modes = sites.modes()
            if modes.reports_underflow:
                self.note("NumPy computes, since np.errstate asks for underflows")
                return False
            if not modes.ignores_errors:
                node.site = _new_site((sites.caller_at(frame), frame.f_globals, modes.by_error))
                urgency = "np.errstate may raise here"
                if modes.only_warns:
                    urgency = self._owed.urgency(node, self.has_handlers)
        node.storage = Storage()
        if self._temporaries is not None and len(self._temporaries) >= _MOST_ABANDONED:
            self._release(self._temporaries)
        if (reason := self._protect(node, node.operation.size)) and may_wait:
            urgency = reason
        if node.weight > _MOST_ARRAYS:
            self._shorten(node)
        self.pending.append(node)
        if urgency:
            self.compute(node, urgency, is_new=True)
        elif len(self.pending) > _MOST_PENDING:
            self.flush("many results are waiting")
        return True

    def compute(self, node: Node, reason: str, is_new: bool = False) -> np.ndarray:
        """The value of a node. If it `is_new`, its own warnings are issued whatever the filters."""
        if self._views and node in self._views:
            self.compute(self._views[node][0], reason)
        elif node.value is None:
            run = Run(whole := self._expression(node))
            run.into(value := run.plan.new_result())
            self._finish(whole, run, f"stored ({reason})", node if is_new else None)
            self._settle(node, value.view(np.memmap) if node.is_map else value)
            self._prune()
        return node.value  # type: ignore[return-value]

    def assign(self, node: Node, target: np.ndarray, storage: Storage) -> None:
        """Write a node's result into `target`, without a temporary if that is safe."""
        own = Expression(node).nodes if node.value is None else ()
        self.flush("its operand is overwritten", [storage], own)
        if node.value is None:
            run = Run(whole := self._expression(node))
            overlapping = [x for x in run.arrays if memory.may_overlap(x, target)]
            may_raise = run.needs_operands and "error" in sites.warning_actions()
            if not may_raise and all(expression.is_same_view(x, target) for x in overlapping):
                (run.in_slabs if overlapping and run.needs_operands else run.into)(target)
                self._finish(whole, run, "stored (assigned)")
                return self._prune()
        expression.copy(
            self.compute(node, "its target overlaps an operand, or it may raise"), target
        )

    def consume(self, node: Node, consumer: Consumer, is_named: Callable[[], bool]) -> Any:
        """A reduction's or a scan's result for a node."""
        name = consumer.op.name
        if node.is_costly and is_named():
            self.compute(node, "it has a name, and is too costly to compute twice")
        elif self._views and node in self._views:
            self.compute(node, f"{name} takes a view of it")
        if node.value is None:
            run = Run(whole := self._expression(node))
            plan, arrays = run.plan, run.arrays
            environment = plan.environment(run.scalars, run.is_quiet)
            outcome = reductions.run(consumer, plan.producer, [*arrays, environment])
            needs_numpy = plan.needs_numpy(environment, run.is_quiet)
            if outcome and not (needs_numpy and plan.truncates):
                if needs_numpy:
                    replay.search(run.found, plan.program, arrays, run.scalars)
                if self.log is not None:
                    self.note(f"kernel: {name} of {programs.describe(plan.producer)}")
                self._owed.report(whole.nodes, run.found)
                self._prune()
                outcome[1]()
                return outcome[0]
            self.compute(node, f"{name} can't read these operands in the order of their result")
        self.note(f"kernel: {name} of a stored array")
        return consumer.on_stored(node.value)  # type: ignore[arg-type]

    def flush(
        self, reason: str, storages: Sequence[Storage] | None = None, spared: Collection[Node] = ()
    ) -> None:
        """Compute all that reads the `storages`, or everything.

        The caller is about to issue the warnings of the `spared` nodes.
        """
        if not (nodes := self.pending):
            return
        # A warning that becomes an exception must come before any later write. And where no write
        # was foreseen, arguments that overlap don't share a storage.
        if storages is not None and self._may_write and "error" not in sites.warning_actions():
            known: dict[Node, bool] = {}
            nodes = [node for node in nodes if self._reads(node, storages, known)]
        for node in nodes:
            if node.is_held:
                self.compute(node, reason)
        for node in reversed(nodes):
            if node.site and node not in spared:
                run = Run(whole := Expression(node))
                run.in_slabs(None)
                self._finish(whole, run, "run only for its warnings")
        self._prune()

    def expose(self, node: Node, reason: str) -> np.ndarray:
        """A node's value, for code that may keep it and write to it."""
        value = self.compute(node, reason)
        if not node.storage.is_exposed:
            if self._may_write:
                self.flush(reason, [node.storage])
            node.storage.is_exposed = True
            if self.is_open:
                self.note(f"not fused: {reason}, which makes a plain array")
        return value

    def close(self) -> None:
        """Compute all that is left, and issue the warnings that had to wait."""
        try:
            self.flush("returned")
            self._owed.issue_postponed()
        except BaseException:
            # After a warning that became an exception, what has escaped must still get its value.
            self.is_open = False
            for node in self.pending:
                node.site = None
            self.flush("returned")
            raise
        finally:
            self.is_open, self._survey, self.pending = False, None, []

    def _passes_check(self, node: Node) -> bool:
        for operand in node.operands[1:]:
            if type(operand) is Node:
                self.compute(operand, "its values may be special")
        return bool(special_values.is_safe(node, has_values=True))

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
            elif operand.storage.is_exposed and self._may_write:
                if operand.value.size * _COPIED_RATIO > size:
                    reason = "an operand is a plain array, which the function may write to"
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

    def _settle(self, node: Node, value: np.ndarray) -> None:
        """Give a node its value, and the views of it theirs."""
        node.settle(value)
        for view, (base, viewer) in [*self._views.items()] if self._views else ():
            if base is node:
                del self._views[view]  # type: ignore[union-attr]
                self._settle(view, viewer(value))

    def _finish(self, whole: Expression, run: Run, purpose: str, new: Node | None = None) -> None:
        if self.log is not None:
            stand_in = "; NumPy stood in while it was compiled" * run.is_by_numpy
            self.note(f"kernel: {programs.describe(run.plan.producer)}, {purpose}{stand_in}")
        self._owed.report(whole.nodes, run.found, new)

    def _prune(self) -> None:
        self.pending = [x for x in self.pending if x.value is None and (x.site or x.is_held)]

    def _reads(self, node: Node, storages: Sequence[Storage], known: dict[Node, bool]) -> bool:
        """Whether computing a node would read one of the `storages`."""
        if node not in known:
            sources = [x for x in node.operands if type(x) is Node] if node.value is None else []
            if self._views and node in self._views:
                sources.append(self._views[node][0])
            known[node] = any(
                x.storage in storages or self._reads(x, storages, known) for x in sources
            )
        return known[node]
