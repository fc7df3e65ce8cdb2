"""A pytest plugin that runs the hardware tests at full size, on the benchmarks' simulated GPU.

    python -m pytest -p tests.cuda.plugins.lockstep tests/cuda/test_hardware.py

It also fails a launch in which one block reads memory that another writes, or two blocks write
different values to one place. Atomic additions may meet only each other.
"""

import collections

import numpy as np

from benchmarks import lockstep
from benchmarks.lockstep import driver, instructions, memory
from benchmarks.lockstep.threads import batch, only

# Atomic additions count as the stores of a block with this number.
_ATOMIC, _NOBODY = -2, -1

# For each allocation, the launch's accesses: offsets, size, blocks, its bytes, and any stored.
_loads, _stores = collections.defaultdict(list), collections.defaultdict(list)
_load, _store, _add_to = instructions.load, instructions.store, instructions.add_to
_launch = driver.launch


def _record(accesses, address, size, values=None, blocks=None):
    addresses = memory.of_active(address)
    data, offsets = memory.allocation_at(addresses)
    blocks = memory.of_active(batch.first + batch.block if blocks is None else blocks)
    accesses[addresses[0] - offsets[0]].append((offsets, size, blocks, data, values))


def load(address, dtype, count=1, shared=None):
    if shared is None:
        _record(_loads, address, count * dtype.itemsize)
    return _load(address, dtype, count, shared)


def store(address, values, guard=None, shared=None):
    _store(address, values, guard, shared)
    with only(shared is None and (True if guard is None else guard)) as some:
        if some:
            stored = np.stack([memory.of_active(value) for value in values], 1).view(np.uint8)
            _record(_stores, address, stored.shape[1], stored)


def add_to(address, amount):
    _add_to(address, amount)
    _record(_stores, address, 8, blocks=_ATOMIC)


def launch(kernel, *rest):
    _loads.clear(), _stores.clear()
    _launch(kernel, *rest)
    for allocation, stores in _stores.items():
        data = stores[0][3]
        writers = np.full(data.size, _NOBODY, np.int32)
        for offsets, size, blocks, *_ in stores:
            writers[offsets[:, None] + np.arange(size)] = blocks[:, None]
        for offsets, size, blocks, _, stored in stores + _loads[allocation]:
            places = offsets[:, None] + np.arange(size)
            clashes = (writers[places] != _NOBODY) & (writers[places] != blocks[:, None])
            clashes &= True if stored is None else data[places] != stored
            assert not clashes.any(), f"the blocks of {kernel.__name__} race"


lockstep.install()
instructions.load, instructions.store, instructions.add_to = load, store, add_to
driver.launch = launch
