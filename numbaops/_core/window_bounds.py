"""Windows with bounds of their own, as those by time have: the maths that both back ends share.

A back end finds each window's first and last place by comparing coordinates. It reduces the values
between them with a tree of partial states, in time that grows with the logarithm of their number.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numbaops._core import loops
from numbaops._core.fold import Fold, State
from numbaops._core.types import BackendArray, Value

# Each node of the tree merges `2 ** FAN_IN_BITS` below it. More means fewer levels and more merges.
FAN_IN_BITS = 2
_LEAST, _MOST = -(2**63), 2**63 - 1


class Bounds(NamedTuple):
    """The windows of the results from the place `first` on: each runs from `start` up to `stop`.

    Both arrays are int64, and broadcast to those results. Neither falls along the axis, along
    which the CPU needs them to be contiguous.
    """

    first: int
    starts: BackendArray
    stops: BackendArray


class Interval(NamedTuple):
    """How far a window reaches from its result's coordinate.

    For a float coordinate the window is `(x - behind, x + ahead]`. For integers and times these are
    whole ticks below 2**64, and the window is `[x - behind, x + ahead]`.
    """

    behind: float
    ahead: float
    # If so, the window of a place consists of the places whose own windows contain it.
    is_mirrored: bool = False

    def words(self) -> list[int]:
        """The two distances as int64 bit patterns, for `precedes`."""
        kind = np.float64 if isinstance(self.behind, float) else np.uint64
        return np.array([self.behind, self.ahead], kind).view(np.int64).tolist()


def comparable(x: Value) -> Value:
    """A coordinate as float64 or int64, in the same order and with the same differences."""
    if x.dtype == np.uint64:
        return x.view(np.int64) ^ _LEAST
    if x.dtype.kind in "mM":
        return x.view(np.int64)
    return x.astype(np.int64 if x.dtype.kind in "iu" else np.float64)


def precedes(other: Value, own: Value, reach: State, is_stop: bool, is_mirrored: bool) -> Value:
    """Whether the coordinate `other` comes before the start, or the stop, of the window of `own`.

    Both are `comparable`, and `reach` has the `words` of the interval.
    """
    if is_mirrored:
        return ~precedes(own, other, reach, not is_stop, False)
    behind, ahead = (distance.view(own.dtype) for distance in reach)
    if own.dtype.kind == "f":
        # The second test keeps a place in its own window even if the subtraction is rounded away.
        return other <= own + ahead if is_stop else (other <= own - behind) & (other < own)
    if is_stop:
        return other <= np.where(own > _MOST - ahead, _MOST, own + ahead)
    return other < np.where(own < _LEAST + behind, _LEAST, own - behind)


def bisect(holds: Callable[[Value], Value], length: Value) -> Value:
    """The number of leading places at which a condition `holds`, out of `length`."""

    def halve(found: Value, left: Value) -> State:
        half = (left + 1) >> 1
        return np.where(holds(found + half - 1), found + half, found), left - half

    return loops.repeat(lambda _, left: left > 0, halve, length * 0, length)[0]


def level_sizes(leaves: int) -> list[int]:
    """How many nodes each level of a tree has. They lie in one array, the leaves first."""
    return [leaves >> shift for shift in range(0, leaves.bit_length(), FAN_IN_BITS)]


def merge_leaves(
    fold: Fold,
    node: Callable[[Value], State],
    low: Value,
    high: Value,
    leaves: Value,
    identity: State,
) -> State:
    """The state of the leaves from `low` up to `high`, in a tree whose states `node` loads."""
    fan_in = 1 << FAN_IN_BITS

    def climb(low: Value, high: Value, offset: Value, size: Value, *state: Value) -> State:
        # The nodes between these two are covered by the level above.
        left = np.minimum((low + fan_in - 1) & -fan_in, high)
        right = np.maximum(high & -fan_in, left)

        def take(k: Value, *state: Value) -> State:
            return k + 1, *fold.merge(state, node(offset + np.where(k < left, k, k - left + right)))

        _, *merged = loops.repeat(lambda k, *_: k < left + high - right, take, low, *state)
        return (
            left >> FAN_IN_BITS,
            right >> FAN_IN_BITS,
            offset + size,
            size >> FAN_IN_BITS,
            *merged,
        )

    start = low, high, low * 0, leaves, *identity
    return loops.repeat(lambda low, high, *_: low < high, climb, *start)[4:]
