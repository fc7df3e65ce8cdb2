"""The caches of plans. A plan is all the work of a call that doesn't depend on the data."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar, cast

_Key = ParamSpec("_Key")
_Plan = TypeVar("_Plan")

# A plan takes about a kilobyte, and under a millisecond to make. One call can need three.
_KEPT = 8192

# The plans of whole public calls. A plain dict answers in half the time that `planner` takes.
of_calls: dict[Hashable, Any] = {}


@functools.lru_cache(maxsize=_KEPT, typed=True)
def _planned(make: Callable[..., Any], /, *key: Hashable, **named: Hashable) -> Any:
    return make(*key, **named)


def planner(make: Callable[_Key, _Plan]) -> Callable[_Key, _Plan]:
    """Keep what `make` gives. Its arguments must be hashable, and must not hold an array."""
    return cast(Callable[_Key, _Plan], functools.partial(_planned, make))


def keep(key: Hashable, plan: Any) -> None:
    """Add to `of_calls`. Once it is full it starts afresh, which needs no lock."""
    if len(of_calls) >= _KEPT:
        of_calls.clear()
    of_calls[key] = plan


def forget() -> None:
    """Drop every plan."""
    of_calls.clear()
    _planned.cache_clear()
