"""The op that gives a statistic of every pair of rows. Its parameters are the pair reduction's."""

import numpy as np

from numbaops._calls.common.functions import Request
from numbaops._calls.common.on_backend import OnBackend
from numbaops._calls.intake import values_of
from numbaops._calls.reductions.pairs import PairReduction
from numbaops._calls.reductions.tasks import Task, broadcast_with
from numbaops._calls.reductions.weights import ARRANGE
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Rule, Spec
from numbaops._core.types import AnyArray, Argument, BackendArray


class PairMatrix(OnBackend):
    """`pair` of each two rows in the last two axes."""

    converts_literals = True

    def __init__(self, name: str, pair: PairReduction, *gradients: Rule) -> None:
        self.name, self.pair, self.gradients, self.defaults = name, pair, gradients, {}

    def accept(self, a: Argument, **options: Argument) -> Request:
        shape, source = spec_of(a := values_of("a", a))
        if len(shape) < 2:
            raise ValueError(
                f"{self.name} needs a row for each variable, and a has the shape {shape}: "
                "use np.stack to join the variables"
            )
        if source.kind == "c":
            raise TypeError(f"{self.name} takes real numbers or times, not complex numbers")
        return Request((a,), {"dtype": self.pair.result_dtype([source]), **options})

    def infer(self, a: Spec, *, dtype: np.dtype, **options: Argument) -> Spec:
        return Spec((*a.shape[:-1], a.shape[-2]), dtype)

    def task(self, source: np.dtype, **params: Argument) -> Task:
        """The task of one pair."""
        spec = Spec((), source)
        return self.pair.task(spec, None, spec, axis=(), keepdims=False, **params)

    def run(self, backend: Backend, a: BackendArray, **params: Argument) -> BackendArray:
        """The result on either back end."""
        statistic, settings, _ = self.task(a.dtype, **params)
        if (found := backend.pair_matrix(statistic, a, settings)) is not None:
            return found
        (found,) = backend.results(statistic, pairs_of_rows(backend, a), settings, (len(a.shape),))
        # The two orders of a pair can round differently, and the matrix must be symmetric.
        mirrored = arranged(backend, found, -1, -2)
        return backend.evaluate(Formula(np.minimum, found.dtype), found, mirrored, order="C")


def arranged(backend: Backend, array: BackendArray, *last: int | None) -> BackendArray:
    """A view whose last two axes are replaced with these: -2, -1, or None for a new one."""
    ndim = len(array.shape)
    sources = *range(ndim - 2), *[None if k is None else ndim + k for k in last]
    return backend.kernel_of(ARRANGE)(array, sources=sources)


def pairs_of_rows(backend: Backend, a: BackendArray) -> list[AnyArray]:
    """Two views that have, at `[..., i, j, :]`, row `i` and row `j`."""
    first, second = arranged(backend, a, -2, None, -1), arranged(backend, a, None, -2, -1)
    return [broadcast_with(first, second), second]
