"""The base class of the ops that are written once for both back ends."""

import functools
from collections.abc import Callable
from typing import Any

from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.fallback import refuse_dask
from numbaops._calls.common.functions import Function
from numbaops._core.types import Argument, BackendArray


class OnBackend(Function):
    """An op whose method `run` takes a `Backend`, and then its arrays and parameters."""

    run: Callable[..., Any]

    def plan(self, *arrays: BackendArray, **params: Any) -> Callable[..., Any]:
        return functools.partial(self.run, cpu, **params)

    def cuda(self, *arrays: BackendArray, **params: Any) -> BackendArray:
        return self.run(cuda, *arrays, **params)

    def by_numpy(self, *required: Argument, **given: Argument) -> Any:
        refuse_dask(self.name, *required, *given.values())
        return self.reference(*required, **given)
