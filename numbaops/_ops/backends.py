"""Reaching the CUDA back end, which is imported only when a GPU array arrives."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


def on_cuda(module: str, name: str) -> Callable[..., Any]:
    """The function `name` of `numbaops._cuda.<module>`, looked up when it is called."""

    def call(*arrays: Any, **params: Any) -> Any:
        return getattr(_imported(module), name)(*arrays, **params)

    return call


@functools.cache
def _imported(module: str) -> Any:
    return importlib.import_module(f"numbaops._cuda.{module}")
