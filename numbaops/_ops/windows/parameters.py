"""The parameters that moving and exponential windows share, each described once."""

import inspect
from collections.abc import Callable
from typing import TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])

_DESCRIPTIONS = {
    "a": "The values. NaN is a gap, and an infinity is a value.",
    "b": "The other values. If either array has one dimension, it lies along `axis`. Otherwise "
    "the two broadcast together.",
    "window": "How many places a window has.",
    "q": "One probability, from 0 to 1.",
    "min_count": "The fewest values that give a result other than NaN. The default is `window`.",
    "axis": "The axis to move along. The default is the last.",
    "ddof": "The divisor is the number of values less this.",
    "method": "Any of `numpy.quantile`'s.",
    "center": "Whether a result stands at its window's middle, and not at its end.",
    "alpha": "The share of its weight that a value loses per place, gaps included: above 0, and "
    "at most 1.",
    "min_weight": "The least weight of values that gives a result, if an endless run weighs 1.",
}


def documented(**own: str) -> Callable[[_Function], _Function]:
    """Add the section "Args" to a docstring. A function's `own` descriptions take precedence."""

    def decorate(function: _Function) -> _Function:
        texts, names = _DESCRIPTIONS | own, inspect.signature(function).parameters
        lines = ["Args:", *[f"    {name}: {texts[name]}" for name in names], "", "Example:"]
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
            "Example:", "\n".join(lines)
        )
        return function

    return decorate
