"""Places, and the current place and mode. Each thread or task has its own."""

import contextlib
import operator
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from numbaops._calls.devices import to_device
from numbaops._core.dispatch import setting


@dataclass(frozen=True)
class CPUPlace:
    """The host's memory and cores."""


@dataclass(frozen=True)
class CUDAPlace:
    """The GPU with the number `device_id`."""

    device_id: int

    def __post_init__(self) -> None:
        if operator.index(self.device_id) < 0:
            raise ValueError(f"a GPU's number can't be negative, and is {self.device_id}")


def XPUPlace(device_id: int) -> NoReturn:
    """Raise RuntimeError: Numba can't compile for Kunlun's XPU."""
    raise RuntimeError("Numba has no XPU target: use CPUPlace() or CUDAPlace(0)")


Place = CPUPlace | CUDAPlace
PlaceLike = Place | str | None

is_static = ContextVar("numbaops.paddle.static", default=False)
_place: ContextVar[Place | None] = ContextVar("numbaops.paddle.place", default=None)


def place_of(place: PlaceLike) -> Place:
    """The place that a name such as "gpu:0" means. None means the current one."""
    if place is None:
        return _place.get() or CPUPlace()
    if isinstance(place, Place):
        return place
    if not isinstance(place, str):
        raise TypeError(f"a place must be a CPUPlace, a CUDAPlace or a string, not {place!r}")
    if not (found := re.fullmatch(r"cpu|([gx]pu)(?::(\d+))?", place.lower())):
        raise ValueError(f"unknown place {place!r}: use 'cpu', 'gpu' or 'gpu:<number>'")
    kind = CUDAPlace if found[1] == "gpu" else XPUPlace
    return kind(int(found[2] or 0)) if found[1] else CPUPlace()


def put(array: np.ndarray, place: Place) -> Any:
    """A host array on `place`."""
    return to_device(array, place.device_id) if isinstance(place, CUDAPlace) else array


def enable_static() -> None:
    """Switch to static mode, in which `static.data` declares the inputs of the default program."""
    is_static.set(True)


def disable_static(place: PlaceLike = None) -> None:
    """Switch to eager mode. New tensors go to `place` from now on, if one is given."""
    _place.set(place_of(place))
    is_static.set(False)


def in_dynamic_mode() -> bool:
    """Whether the mode is eager."""
    return not is_static.get()


@contextlib.contextmanager
def guard(place: PlaceLike = None) -> Iterator[None]:
    """Eager mode, on `place` if one is given, within a block."""
    with setting(_place, place_of(place)), setting(is_static, False):
        yield
