"""Learning what a function would ask of its op, so that it reads its own arguments here too."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numbaops._core.dispatch import Handler, register
from numbaops._core.op import Op, Spec


@dataclass(frozen=True)
class Probe:
    """Stands for an array. An op that is applied to it gives the `Asked`, and runs nothing."""

    spec: Spec


class Asked(NamedTuple):
    op: Op
    arrays: tuple[Any, ...]
    params: dict[str, Any]


register(
    Handler(
        60,
        lambda value: type(value) is Probe,
        lambda probe: probe.spec,
        lambda op, arrays, params, out: Asked(op, arrays, params),
        no_fallback="by label, where NumPy has no function to fall back on",
    )
)
