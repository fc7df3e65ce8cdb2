"""The arguments of a public call, held so that each can be replaced and the call made again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numbaops._calls.common.fallback import fall_back, unknown_to_numpy
from numbaops._calls.common.functions import Function
from numbaops._calls.intake import is_foreign
from numbaops._core.dispatch import NoKernel
from numbaops._core.types import Argument

# These arguments can be sequences of arrays, each with a dtype and a length of its own.
_SEQUENCES = {("lexsort", "keys"), ("histogram2d", "bins")}


class Arguments(dict[str, Any]):
    """The arguments by name. The arrays of a sequence have names such as `keys[0]`."""

    def __init__(
        self, op: Function, required: Sequence[Argument], given: Mapping[str, Any]
    ) -> None:
        self.op, self._required = op, [*op.defaults][: len(required)]
        for name, value in (dict(zip(self._required, required, strict=True)) | dict(given)).items():
            if (op.name, name) in _SEQUENCES and isinstance(value, list | tuple) and value:
                self.update({f"{name}[{k}]": item for k, item in enumerate(value)})
            else:
                self[name] = value
        # The name of the first argument.
        self.first = next(iter(self))
        # The foreign inputs, as they were given.
        self.foreign = {name: x for name, x in self.items() if name != "out" and is_foreign(x)}
        # Whether NumPy has a function that takes this call.
        self.is_in_numpy = hasattr(np, op.name) and unknown_to_numpy(op, given) is None

    def is_data(self, name: str) -> bool:
        """Whether `name` is the first argument, or one of its arrays."""
        return name.partition("[")[0] == self._required[0]

    def split(self) -> tuple[list[Any], dict[str, Any]]:
        """The required arguments, and the others by name."""
        given: dict[str, Any] = {}
        for name, value in self.items():
            whole, is_item, _ = name.partition("[")
            given[whole] = (*given.get(whole, ()), value) if is_item else value
        return [given.pop(name) for name in self._required], given

    def call(self) -> Any:
        """Call the public function with these."""
        (data, *rest), given = self.split()
        given |= zip(self._required[1:], rest, strict=True)
        return self.op.function(data, **given)

    def leave_to(self, name: str) -> Any:
        """Call NumPy's function with these, since the argument `name` has a say in its result."""
        required, given = self.split()
        if self.op.name == "empty_like":
            # NumPy does all allocating on the host, so this is no fallback.
            return self.op.by_numpy(*required, **given)
        cause = NoKernel(f"arrays of type {type(self[name]).__name__}")
        return fall_back(cause, self.op, required, given)

    def unwanted_gaps(self, name: str) -> ValueError:
        """The error for gaps in an argument that can't have any."""
        return ValueError(
            f"{self.op.name} can't take masked or null values in {name} here: drop them, or fill "
            "them with the values that they should have"
        )
