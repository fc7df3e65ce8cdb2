"""Pairing the elements of labelled arrays by their labels, and not just by their positions."""

from collections.abc import Mapping

import numpy as np

from numbaops._calls.intake.column import Axis, Column
from numbaops._core.types import Argument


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
        places = [k for k, axis in enumerate(leading) if _agree(axes[0].labels, axis.labels)]
        if places and (len(places) > 1 or leading[places[0]].labels is None):
            return None
    else:
        places = [*range(len(leading) - len(axes), len(leading))]
    pairs = zip(axes, places, strict=False)
    if not places or not all(_agree(axis.labels, leading[k].labels) for axis, k in pairs):
        raise ValueError(
            f"the labels of {name} differ from those of {leader}: align them first, or pass plain "
            "arrays to pair them by position"
        )
    return places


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
