"""The ops of one array by family, each with its public function: what the wrappers enumerate."""

from collections.abc import Callable
from typing import Any, TypeVar

from numbaops._calls.reduction import Reduction
from numbaops._core.op import Op
from numbaops._ops import extremes, logic, moments, predicates, scans, totals

_Family = TypeVar("_Family", bound=Op)


def _collect(family: type[_Family]) -> dict[_Family, Callable[..., Any]]:
    return {
        op: getattr(module, op.name)
        for module in (totals, moments, extremes, logic, scans, predicates)
        for name, op in vars(module).items()
        if isinstance(op, family) and hasattr(module, name.lower())
    }


REDUCTIONS = _collect(Reduction)
SCANS = _collect(scans.Scan)
PREDICATES = _collect(predicates.Predicate)
