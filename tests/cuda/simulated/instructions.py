"""`numbaops._cuda.compile.instructions` on NumPy scalars, which follow the same type rules."""

import numpy as np

from tests.cuda.simulated import memory, threads


def step(function):
    return lambda *arguments: function(*[np.int64(x) if type(x) is int else x for x in arguments])


def constant(value):
    return value


def divide(numerator, denominator):
    assert numerator >= 0
    assert denominator > 0
    return divmod(numerator, denominator)


def from_words(words, dtype, count=1):
    return tuple(np.array(words).view(dtype)[:count])


def _window(address, dtype, count, shared):
    address = int(address)
    alignment = dtype.alignment if count == 1 else min(count * dtype.itemsize, 16)
    assert address % alignment == 0, "a misaligned access"
    if shared is None:
        return memory.window(address, dtype, count)
    return np.ndarray(count, dtype, shared, address)


def load(address, dtype, count=1, shared=None):
    return tuple(_window(address, dtype, count, shared))


def store(address, values, guard=None, shared=None):
    if guard is None or guard:
        window = _window(address, values[0].dtype, len(values), shared)
        for k, value in enumerate(values):
            window[k] = value


def add_to(address, amount):
    _window(address, np.dtype(np.int64), 1, None)[0] += amount


def shuffle(values, lane):
    return threads.shuffle(tuple(values), lane)


def ballot(vote):
    return np.uint32(threads.meet(threads.ballot, bool(vote)))


def peers(value, bits):
    return np.uint32(threads.meet(_matched, int(value) % (1 << bits)))


def _matched(offers):
    masks = dict.fromkeys(offers, 0)
    for lane, offer in enumerate(offers):
        masks[offer] |= 1 << lane
    return [masks[offer] for offer in offers]


def count_bits(mask):
    return np.int32(int(mask).bit_count())


def sync_warp():
    threads.meet(list)
