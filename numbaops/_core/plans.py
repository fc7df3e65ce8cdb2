"""The cache of plans. A plan is all the work of a call that doesn't depend on the data.

One table holds those of whole public calls and those of their parts, for both back ends. So their
number is bounded, and they are all dropped when something that they depend on changes.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

_Key = ParamSpec("_Key")
_Plan = TypeVar("_Plan")

# A plan takes about a kilobyte, and under a millisecond to make. One call can need four.
_MAX_PLANS = 1 << 14
_MISSING: Any = object()

table: dict[Hashable, Any] = {}


def keep(key: Hashable, plan: _Plan) -> _Plan:
    """Add a plan to the table. A full table starts afresh, which needs no lock."""
    if len(table) >= _MAX_PLANS:
        table.clear()
    table[key] = plan
    return plan


def forget() -> None:
    """Drop every plan."""
    table.clear()


def planner(make: Callable[_Key, _Plan]) -> Callable[_Key, _Plan]:
    """Keep what `make` returns. Its arguments must be hashable, and must not hold an array."""

    @functools.wraps(make)
    def planned(*arguments: _Key.args, **keywords: _Key.kwargs) -> _Plan:
        # The types tell 1 from 1.0 and True, and the dtype `long` from its equal, `longlong`.
        key = make, arguments, *map(type, arguments)
        if keywords:
            key += *keywords.items(), *map(type, keywords.values())
        plan = table.get(key, _MISSING)
        return keep(key, make(*arguments, **keywords)) if plan is _MISSING else plan

    return planned
