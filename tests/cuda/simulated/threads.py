"""A block's threads as greenlets, which meet at barriers and at the operations of a warp."""

import contextvars
import itertools
import sys
from types import SimpleNamespace

import greenlet
import numpy as np

from tests.cuda.simulated.memory import POISON

WARP = 32
_EVERY_LANE = 0xFFFF_FFFF
_blocks_run = itertools.count()


class Block:
    """Runs each warp as far as it can go alone, so that a missing barrier shows.

    Warps and lanes take their turns forwards in one block, and backwards in the next.
    """

    def __init__(self, function, grid_dim, block_dim, debug):
        self._function, self._shape = function, block_dim
        self.allocations = {}

    def run(self, grid_point, *arguments):
        with np.errstate(all="ignore"):
            context = contextvars.copy_context()
        threads = []
        for number, point in enumerate(np.ndindex(*self._shape[::-1])):
            thread = greenlet.greenlet(lambda _: self._function(*arguments))
            thread.gr_context, thread.block, thread.lane = context, self, number % WARP
            thread.threadIdx, thread.blockIdx = _xyz(point[::-1]), _xyz(grid_point)
            threads.append(thread)
        order = -1 if next(_blocks_run) % 2 else 1
        warps = [threads[first : first + WARP] for first in range(0, len(threads), WARP)]
        while places := {self._advance(warp, order) for warp in warps[::order]} - {None}:
            assert len(places) == 1, f"warps wait at different barriers: {places}"
            assert not any(thread.dead for thread in threads), "a thread left before a barrier"

    def _advance(self, warp, order):
        """Run `warp` to a barrier, whose place is returned, or to its end."""
        replies = [None] * len(warp)
        while not warp[0].dead:
            pairs = list(zip(warp, replies, strict=True))[::order]
            requests = [thread.switch(reply) for thread, reply in pairs][::order]
            calls = {request and request[:2] for request in requests}
            assert len(calls) == 1, f"the lanes of a warp have parted ways: {calls}"
            if requests[0] is not None:
                combine, place, _ = requests[0]
                if combine is None:
                    return place
                assert len(warp) == WARP, "a warp operation names lanes that don't exist"
                replies = combine([request[2] for request in requests])
        return None


def _xyz(point):
    return SimpleNamespace(**dict(zip("xyz", point, strict=True)))


def _meet(combine, offer=None, mask=_EVERY_LANE):
    assert mask & _EVERY_LANE == _EVERY_LANE, "only whole warps are simulated"
    return greenlet.getcurrent().parent.switch((combine, sys._getframe(2).f_lineno, offer))


def _shuffled(offers):
    return [offers[lane][0] for _, lane in offers]


def _matched(offers):
    masks = {}
    for lane, offer in enumerate(offers):
        masks[offer] = masks.get(offer, 0) | 1 << lane
    return [masks[offer] for offer in offers]


def shuffle(value, lane):
    assert 0 <= lane < WARP
    return _meet(_shuffled, (value, lane))


def _shared_array(shape, dtype):
    block, place = greenlet.getcurrent().block, sys._getframe(1).f_lineno
    if place not in block.allocations:
        block.allocations[place] = np.empty(shape, dtype)
        block.allocations[place].view(np.uint8)[...] = POISON
    return block.allocations[place]


# What `cuda.` gives within a kernel.
KERNEL_API = {
    "threadIdx": property(lambda _: greenlet.getcurrent().threadIdx),
    "blockIdx": property(lambda _: greenlet.getcurrent().blockIdx),
    "laneid": property(lambda _: greenlet.getcurrent().lane),
    "shared": SimpleNamespace(array=_shared_array),
    "syncthreads": lambda _: _meet(None),
    "syncwarp": lambda _, mask=_EVERY_LANE: _meet(list, None, mask),
    "shfl_sync": lambda _, mask, value, lane: _meet(_shuffled, (value, lane), mask),
    "match_any_sync": lambda _, mask, value: _meet(_matched, value, mask),
}
