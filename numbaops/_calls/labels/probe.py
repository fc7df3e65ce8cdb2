"""Finding the op and parameters of a public call without running it, to reuse it by label."""

from dataclasses import dataclass
from typing import NamedTuple

from numbaops._core.dispatch import Handler, register
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray, Argument


@dataclass(frozen=True)
class Probe:
    """A placeholder for an array. Applying an op to it returns an `OpCall`, and runs nothing."""

    spec: Spec


class OpCall(NamedTuple):
    op: Op
    arrays: tuple[AnyArray, ...]
    params: dict[str, Argument]


register(
    Handler(
        60,
        lambda value: type(value) is Probe,
        lambda probe: probe.spec,
        lambda op, arrays, params, out: OpCall(op, arrays, params),
        no_fallback="by label, where NumPy has no function to fall back on",
    )
)
