"""Gradients and training beside torch's, and what it costs to record an op or to run it in a graph.

`python -m benchmarks.autograd` prints the table of training times.
"""

import functools
import gc
import sys
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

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


class _Model(NamedTuple):
    """`loss(xp, parameters, x, y)` is written with the functions that NumPy and torch share."""

    loss: Callable[..., Any]
    parameters: list[tuple[int, ...]]
    # The shape of one row of `x`, and the share of its values that are missing.
    features: tuple[int, ...]
    gaps: float
    # The rows of a large batch.
    most_rows: int

    def batches(self, size: str) -> tuple[int, int]:
        """The batches of an epoch, and the rows of each."""
        return {"small": (50, 64), "medium": (8, 4096), "large": (2, self.most_rows)}[size]


def _perceptron(xp: Any, parameters: list[Any], x: Any, y: Any) -> Any:
    w1, b1, w2, b2, w3, b3 = parameters
    hidden = xp.tanh(xp.tanh(x @ w1 + b1) @ w2 + b2)
    return xp.mean((hidden @ w3 + b3 - y) ** 2)


def _logistic(xp: Any, parameters: list[Any], x: Any, y: Any) -> Any:
    w, b = parameters
    # A row with a gap is left out. torch's gradient would be NaN, so it has to mask such rows.
    z = (x if xp is np else x.nan_to_num()) @ w + b
    losses = xp.log1p(xp.exp(z)) - y * z
    return xp.nanmean(losses if xp is np else losses.masked_fill(x.isnan().any(1), np.nan))


def _curve(xp: Any, parameters: list[Any], t: Any, y: Any) -> Any:
    height, centre, sharpness, slope, offset = parameters
    peak = height * xp.exp(-sharpness * (t - centre) ** 2)
    return xp.mean((peak + slope * t + offset - y) ** 2)


_MODELS = {
    "perceptron": _Model(
        _perceptron, [(32, 64), (64,), (64, 64), (64,), (64,), ()], (32,), 0, 1 << 15
    ),
    "logistic regression": _Model(_logistic, [(20,), ()], (20,), 0.01, 1 << 18),
    "curve fit": _Model(_curve, [()] * 5, (), 0, 1 << 20),
}
_BATCHES = "small", "medium", "large"
_WAYS = "tensors", "grad", "graph", "torch"
_RATE = 0.01

_Batch = tuple[Any, Any]
# It takes one step of gradient descent for each batch, and gives the parameters.
_Epoch = Callable[[], list[Any]]


def _eagerly(library: str, model: _Model, start: list[np.ndarray], batches: list[_Batch]) -> _Epoch:
    parameters = [*map(_leaves(library), start)]
    no_grad = function_of("numbaops.autograd" if library == _OWN else library, "no_grad")
    xp = np if library == _OWN else sys.modules[library]
    batches = [(xp.asarray(x), xp.asarray(y)) for x, y in batches]

    def epoch() -> list[Any]:
        for x, y in batches:
            model.loss(xp, parameters, x, y).backward()
            with no_grad():
                for parameter in parameters:
                    parameter -= _RATE * parameter.grad
                    parameter.grad = None
        return [parameter.detach().numpy() for parameter in parameters]

    return epoch


def _functionally(
    way: str, model: _Model, start: list[np.ndarray], batches: list[_Batch]
) -> _Epoch:
    parameters, loss = start, functools.partial(model.loss, np)
    if way == "grad":
        gradients = function_of("numbaops.autograd", "grad")(loss)
    else:
        placeholder, of, run = (
            function_of("numbaops.graph", name) for name in ("placeholder", "gradients", "run")
        )
        shapes = [*model.parameters, (None, *model.features), (None,)]
        inputs = [placeholder(str(k), shape, np.float32) for k, shape in enumerate(shapes)]
        fetches = of(loss(inputs[:-2], *inputs[-2:]), inputs[:-2])

        def gradients(parameters: list[Any], *batch: Any) -> list[Any]:
            return run(fetches, dict(zip(inputs, [*parameters, *batch], strict=True)))

    def epoch() -> list[Any]:
        for x, y in batches:
            for parameter, slope in zip(parameters, gradients(parameters, x, y), strict=True):
                parameter -= _RATE * slope
        return parameters

    return epoch


def _epoch(name: str, batch: str, way: str) -> _Epoch:
    """Every way starts from the same float32 parameters, and gets the same writable batches."""
    model, rng = _MODELS[name], np.random.default_rng(0)
    count, rows = model.batches(batch)
    x = rng.standard_normal((count, scaled(rows), *model.features), np.float32)
    x[rng.random(x.shape) < model.gaps] = np.nan
    y = (rng.random(x.shape[:2]) < 0.3).astype(np.float32)
    start = [np.array(rng.uniform(0, 0.2, shape), np.float32) for shape in model.parameters]
    batches = [*zip(x, y, strict=True)]
    if way in ("grad", "graph"):
        return _functionally(way, model, start, batches)
    return _eagerly(_OWN if way == "tensors" else way, model, start, batches)


class Training:
    """An epoch of gradient descent."""

    params = (list(_MODELS), _BATCHES, _WAYS)
    param_names = ("model", "batch", "way")

    def setup(self, model: str, batch: str, way: str) -> None:
        self.epoch = _epoch(model, batch, way)
        self.epoch()

    def time_epoch(self, model: str, batch: str, way: str) -> None:
        self.epoch()


def main() -> None:
    """Print the time of one step, once all ways are seen to learn the same parameters."""
    print("| Model | Batch |", " | ".join(f"{way} (ms)" for way in _WAYS), "|")
    print("|---|--:|" + "--:|" * len(_WAYS))
    for name, model in _MODELS.items():
        for batch in _BATCHES:
            count, rows = model.batches(batch)
            epochs = [_epoch(name, batch, way) for way in _WAYS]
            *ours, expected = (np.hstack([*map(np.ravel, epoch())]) for epoch in epochs)
            for found in ours:
                np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)
            times = [min(timeit.repeat(epoch, gc.enable, number=1, repeat=5)) for epoch in epochs]
            print(f"| {name} | {rows:,} |", *[f"{time / count * 1e3:.3g} |" for time in times])


if __name__ == "__main__":
    main()
