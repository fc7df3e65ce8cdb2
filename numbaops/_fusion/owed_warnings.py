"""The warnings that pending operations may owe, and when they can be issued."""

import functools
from collections.abc import Callable, Sequence

from numbaops._core import programs
from numbaops._fusion import replay, sites
from numbaops._fusion.node import Node
from numbaops._fusion.replay import Witnesses


class OwedWarnings:
    """Those of one recording. They can wait while the filters are those that it began with."""

    def __init__(self) -> None:
        self._filters = filters = sites.filters()
        self._filter_items = [*filters]
        self._postponed: list[Callable[[], None]] = []

    def urgency(self, node: Node, has_handlers: bool) -> str | None:
        """Why a new node's warning can't wait. If it would be ignored, the node owes none."""
        if not self._has_first_filters():
            if sites.warning_actions() != {"ignore"}:
                return "the warning filters have changed"
            node.site = None
        elif has_handlers and "error" in sites.warning_actions():
            return "a warning would be an exception that the function may catch"
        return None

    def report(self, nodes: Sequence[Node], found: Witnesses, new: Node | None = None) -> None:
        """Issue what a program's nodes owe. Under other filters, all but the `new` node's wait."""
        owed = [(nodes[k], nodes[k].site, found[k]) for k in sorted(found)]
        for node in nodes:
            node.site = None
        for node, site, by_kind in owed:
            if site:
                function = programs.numpy_function(node.operation.instruction)
                warn = functools.partial(site.warn, function, replay.joined(by_kind))
                if node is new or self._has_first_filters():
                    warn()
                else:
                    self._postponed.append(warn)

    def issue_postponed(self) -> None:
        """Issue those that had to wait."""
        postponed, self._postponed = self._postponed, []
        for warn in postponed:
            warn()

    def _has_first_filters(self) -> bool:
        return (filters := sites.filters()) is self._filters and filters == self._filter_items
