"""Gradients beside torch's, and what it costs to record an op or to have it in a graph."""

import functools
import gc
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import function_of, readings, scaled

_OWN = "numbaops"


def _leaves(library: str) -> Callable[[np.ndarray], Any]:
    """What makes a tensor that requires a gradient, without copying its array."""
    if library == _OWN:
        return functools.partial(function_of("numbaops.autograd", "Tensor"), requires_grad=True)
    from_numpy = function_of(library, "from_numpy")
    return lambda array: from_numpy(array).requires_grad_()


class NanSum:
    """Forward plus backward, on 6000 x 6000 float32."""

    params = ([_OWN, "torch"],)
    param_names = ("library",)

    def setup(self, library: str) -> None:
        self.leaf, self.nansum = _leaves(library), function_of(library, "nansum")
        self.table = readings((scaled(6000), 6000))
        self.time_forward_and_backward(library)

    def time_forward_and_backward(self, library: str) -> None:
        self.nansum(self.leaf(self.table)).backward()


class Regression:
    """The gradient of a mean squared error, on a million float32 rows of 20 features with gaps."""

    def setup(self) -> None:
        grad, nanmean = function_of("numbaops.autograd", "grad"), function_of(_OWN, "nanmean")
        rows = scaled(1_000_000)
        X, y = readings((rows, 20), gaps=0.01), readings((rows,))
        self.gradient = grad(lambda w: nanmean((X @ w - y) ** 2))
        self.time_gradient()

    def time_gradient(self) -> None:
        self.gradient(np.ones(20, np.float32))


class Overhead:
    """The whole time per op, in a chain of them on four elements."""

    params = (["multiply", "nansum"], ["record", "backward", "build graph", "run graph"])
    param_names = ("op", "stage")
    unit = "microseconds"
    _LENGTH, _REPEATS = 100, scaled(50)

    def setup(self, op: str, stage: str) -> None:
        self.x, self.leaf = np.ones(4), _leaves(_OWN)
        self.symbol = function_of("numbaops.graph", "placeholder")("x", [4], float)
        self.run = function_of("numbaops.graph", "run")
        nansum = functools.partial(function_of(_OWN, "nansum"), axis=0, keepdims=True)
        self.op = nansum if op == "nansum" else lambda x: x * self.x

    def _chain(self, x: Any) -> Any:
        for _ in range(self._LENGTH):
            x = self.op(x)
        return x

    def track_per_op(self, op: str, stage: str) -> float:
        recorded, built = self._chain(self.leaf(self.x)), self._chain(self.symbol)
        action = {
            "record": lambda: self._chain(self.leaf(self.x)),
            "backward": lambda: recorded.backward(np.ones(recorded.shape), retain_graph=True),
            "build graph": lambda: self._chain(self.symbol),
            "run graph": lambda: self.run(built, {"x": self.x}),
        }[stage]
        # The best run is not the first, which compiles. Collecting garbage is part of the cost.
        best = min(timeit.repeat(action, gc.enable, number=1, repeat=self._REPEATS))
        return best / self._LENGTH * 1e6
