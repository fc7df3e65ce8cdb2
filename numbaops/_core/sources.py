"""Compiling a program's source a second time."""

import contextlib
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any


@contextlib.contextmanager
def without_syntax_warnings() -> Iterator[None]:
    """The original has given them. `catch_warnings` would make Python repeat earlier warnings."""
    filters: Any = warnings.filters
    own = ("ignore", None, (SyntaxWarning, DeprecationWarning), None, 0)
    filters.insert(0, own)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(own)


def all_codes(code: CodeType) -> Iterator[CodeType]:
    """`code` and that of every function and class within it, each before those inside it."""
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from all_codes(constant)
