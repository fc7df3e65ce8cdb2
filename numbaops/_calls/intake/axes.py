"""Pairing the elements of labelled arrays by their labels, and not just by their positions."""

from collections.abc import Mapping

import numpy as np

from numbaops._calls.intake.column import Axis, Column
from numbaops._core.types import Argument

# One-dimensional plain arrays lie along `axis`, but as these arguments along the last axis.
_BROADCAST = ("where", "mean")


def aligned(columns: Mapping[str, Column], broadcast: bool = True) -> dict[str, Column]:
    """The named columns, with the labelled ones laid out as the first that has the most axes.

    Dimensions are matched by name, and a series beside a frame by its index. Labels along matched
    axes must be equal. Without `broadcast`, a column gains no axes, and only has its own ordered.
    """
    labelled = {name: column for name, column in columns.items() if column.axes}
    found = dict(columns)
    if len(labelled) > 1:
        leader = max(labelled, key=lambda name: len(labelled[name].axes))
        for name, column in labelled.items():
            places = _places(name, column.axes, leader, labelled[leader].axes)
            if name != leader and places is not None:
                shape = labelled[leader].values.shape if broadcast else None
                found[name] = column._replace(
                    values=_laid_out(column.values, places, shape),
                    gaps=None if column.gaps is None else _laid_out(column.gaps, places, shape),
                    axes=(),
                )
    return found


def _places(
    name: str, axes: tuple[Axis, ...], leader: str, leading: tuple[Axis, ...]
) -> list[int] | None:
    """The leader's axis for each of `axes`, or None if the labels leave that open."""
    own, names = [axis.name for axis in axes], [axis.name for axis in leading]
    if None not in own + names:
        if not set(own) <= set(names):
            raise ValueError(
                f"{name} has the dimensions {tuple(own)} and {leader} has {tuple(names)}: "
                "broadcast them first, or pass plain arrays to pair them by position"
            )
        places = [names.index(dimension) for dimension in own]
    elif len(axes) < len(leading) and len(axes) == 1:
        if (found := _places_of_series(axes[0].labels, leading)) is None:
            return None
        if len(places := found) > 1:
            if name not in _BROADCAST:
                return None
            raise ValueError(
                f"the labels of {name} suit several axes of {leader}: pass a plain array with as "
                f"many axes, such as np.asarray({name})[:, None] for the rows"
            )
    else:
        places = [*range(len(leading) - len(axes), len(leading))]
    pairs = zip(axes, places, strict=False)
    if not places or not all(_agree(axis.labels, leading[k].labels) for axis, k in pairs):
        raise ValueError(
            f"the labels of {name} differ from those of {leader}: align them first, or pass plain "
            "arrays to pair them by position"
        )
    return places


def _places_of_series(labels: Argument, leading: tuple[Axis, ...]) -> list[int] | None:
    """The axes that have these labels. None if the series can only belong to one without any."""
    if labels is None:
        return None
    labelled = {k: axis.labels for k, axis in enumerate(leading) if axis.labels is not None}
    places = [k for k, own in labelled.items() if _agree(labels, own)]
    could_be_misaligned = any(len(own) == len(labels) for own in labelled.values())
    return places if could_be_misaligned or len(labelled) == len(leading) else None


def _agree(labels: Argument, others: Argument) -> bool:
    if labels is None or others is None:
        return True
    if isinstance(labels, list) or isinstance(others, list):
        return list(labels) == list(others)
    return bool(labels.equals(others))


def _laid_out(array: np.ndarray, places: list[int], shape: tuple[int, ...] | None) -> np.ndarray:
    array = array.transpose(np.argsort(places))
    if shape is None or array.ndim == len(shape):
        return array
    added = [k for k in range(len(shape)) if k not in places]
    array = np.expand_dims(array, added)
    return np.broadcast_to(
        array, [shape[k] if k in added else n for k, n in enumerate(array.shape)]
    )
