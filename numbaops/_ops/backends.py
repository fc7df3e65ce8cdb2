"""Reaching the CUDA back end, which is imported only when a GPU array arrives."""

import importlib
from collections.abc import Callable
from typing import Any


def on_cuda(module: str, name: str) -> Callable[..., Any]:
    """The function `name` of `numbaops._cuda.<module>`, looked up when it is called."""

    def call(*arrays: Any, **params: Any) -> Any:
        return getattr(importlib.import_module(f"numbaops._cuda.{module}"), name)(*arrays, **params)

    return call
