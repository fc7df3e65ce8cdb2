"""What every predicate does around its formula. Its arrays are `(x, where)`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common import arguments
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request
from numbaops._core import dtypes, formulas, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import operand, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Spec
from numbaops._core.plans import planner
from numbaops._core.types import Argument, BackendArray


class Predicate(Function):
    """The op that gives `test` of each element. It needn't read the kinds of dtype in `blind`.

    Its parameters are `order`, and `unwraps`: whether a 0-d result becomes a scalar.
    """

    array_names = "out", "where"
    converts_literals = True

    def __init__(self, reference: np.ufunc, test: Callable[[Any], Any], blind: str) -> None:
        super().__init__(reference)
        self.formula = Formula(test, dtypes.BOOL, blind=blind)
        self._masked = Formula(formulas.masked_test, dtypes.BOOL, (test,))

    def accept(
        self, x: Argument, out: Argument = None, where: Argument = True, **options: Argument
    ) -> Request:
        x, mask = operand(x), arguments.mask_of(where)
        target, spec = arguments.output_of(arguments.only_output(out)), spec_of(x)
        written = None if target is None else spec_of(target)
        _check_types(self.reference, spec.dtype, written and written.dtype, **options)
        if written:
            shape = self.infer(spec, None if mask is None else spec_of(mask)).shape
            arguments.check_broadcast("the input", shape, written.shape)
        params = {"order": (options.get("order") or "K").upper(), "unwraps": out is not ...}
        return Request((x, mask), params, target)

    def infer(self, x: Spec, where: Spec | None, **params: Any) -> Spec:
        shape = x.shape if where is None else layout.broadcast_shapes(x.shape, where.shape)
        return Spec(shape, dtypes.BOOL)

    def plan(self, x: BackendArray, where: BackendArray, **params: Any) -> Callable[..., Any]:
        if where is None and x.shape:
            return cpu.formula_plan(self.formula, layout.of(x), params["order"])
        return functools.partial(self.cpu, **params)

    def cpu(self, *arrays: BackendArray, out: BackendArray = None, **params: Any) -> BackendArray:
        x, where = (*arrays, None)[:2]
        result = self._evaluate(cpu, x, where, out, params["order"])
        return result if result.ndim or result is out or not params["unwraps"] else result[()]

    def cuda(
        self,
        x: BackendArray,
        where: BackendArray,
        *,
        order: str,
        unwraps: bool,
        out: BackendArray = None,
    ) -> BackendArray:
        return self._evaluate(cuda, x, where, out, order)

    def by_numpy(self, x: Argument, **given: Argument) -> Any:
        # NumPy warns of a mask without `out`, unless that is said to be None.
        return self.reference(x, **{"out": None} | given if "where" in given else given)

    def _evaluate(
        self, backend: Backend, x: BackendArray, where: BackendArray, out: BackendArray, order: str
    ) -> BackendArray:
        if out is None and where is not None:
            return backend.evaluate(self._masked, x, where, order=order)
        return backend.evaluate(self.formula, x, where=where, out=out, order=order)


@planner
def _check_types(
    reference: Callable[..., Any], source: np.dtype, out: np.dtype | None, **options: Argument
) -> None:
    """Have NumPy raise whatever it would for these types and options."""

    def rule(source: np.dtype, out: np.dtype | None) -> np.dtype:
        return reference(
            np.zeros(1, source), out=None if out is None else np.zeros(1, out), **options
        ).dtype

    dtypes.by_numpy_rule(rule, source, out)
