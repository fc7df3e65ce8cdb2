"""Lists, tuples and dicts of arrays, nested to any depth."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops._core.types import Argument


def mapped(
    function: Callable[[Any, str], Any],
    tree: Argument,
    path: str = "",
    is_leaf: Callable[[Any], bool] = lambda tree: False,
) -> Argument:
    """The same containers, with `function(leaf, path)` for each leaf. A path is like `['w'][0]`."""

    def visit(key: Argument, item: Argument) -> Argument:
        return mapped(function, item, f"{path}[{key!r}]", is_leaf)

    if isinstance(tree, Mapping):
        return {key: visit(key, item) for key, item in tree.items()}
    if not isinstance(tree, list | tuple) or is_leaf(tree):
        return function(tree, path)
    items = [visit(*pair) for pair in enumerate(tree)]
    return items if isinstance(tree, list) else getattr(tree, "_make", tuple)(items)


def is_literal(value: Argument) -> bool:
    """Whether this is a number, or nested sequences of numbers, which spell one array."""
    if isinstance(value, list | tuple):
        return not hasattr(value, "_make") and all(map(is_literal, value))
    return np.isscalar(value)
