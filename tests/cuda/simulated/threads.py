"""A block's threads as greenlets, which meet at barriers and at the operations of a warp."""

import contextvars
import itertools
import sys
from types import SimpleNamespace

import greenlet
import numpy as np

from tests.cuda.simulated.memory import POISON

WARP = 32
_blocks_run = itertools.count()


class Block:
    """Runs each warp as far as it can go alone, so that a missing barrier shows.

    Warps and lanes take their turns forwards in one block, and backwards in the next.
    """

    def __init__(self, function, grid_dim, block_dim, debug):
        self._function, self.shape = function, block_dim
        self.allocations = {}

    def run(self, grid_point, *arguments):
        with np.errstate(all="ignore"):
            context = contextvars.copy_context()
        threads = []
        for point in np.ndindex(*self.shape[::-1]):
            thread = greenlet.greenlet(lambda _: self._function(*arguments))
            thread.gr_context, thread.block = context, self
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


def meet(combine, offer=None):
    """Wait for the warp and get this lane's share of `combine(offers)`. None waits for all."""
    return greenlet.getcurrent().parent.switch((combine, sys._getframe(2).f_lineno, offer))


def shuffle(value, lane):
    """What `lane` offers."""
    return meet(_shuffled, (value, lane))


def _shuffled(offers):
    assert all(0 <= lane < WARP for _, lane in offers)
    return [offers[lane][0] for _, lane in offers]


def ballot(votes):
    return [sum(vote << lane for lane, vote in enumerate(votes))] * len(votes)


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
    "shared": SimpleNamespace(array=_shared_array),
    "syncthreads": lambda _: meet(None),
}
