"""The hash behind tables, fingerprints and random samples."""

import os

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.pointers.launch import Key

# No result depends on it. It is random, so that no fixed input makes every key collide.
SEED = int.from_bytes(os.urandom(8))


@jit.helper
def mix(key: Key, seed: Key) -> Key:
    """A hash whose high bits depend on all of the key's. One multiplication leaves patterns."""
    word = (key ^ seed) * np.uint64(0x9E37_79B9_7F4A_7C15)
    return (word ^ word >> np.uint64(32)) * np.uint64(0xD6E8_FEB8_6659_FD93)
