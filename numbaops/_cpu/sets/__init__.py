"""The set routines on the CPU.

`source` reads any array as 64-bit keys, and is the only code that is compiled per dtype. `choice`
samples the keys and picks one of `runs`, `table`, `hashing`, `sorting` and `partition` to put equal
ones into groups. `rows` does the same for rows of keys. `distinct` and `membership` build the
results.
"""

from numbaops._cpu.sets.distinct import unique, unique_consecutive
from numbaops._cpu.sets.membership import isin

__all__ = ["isin", "unique", "unique_consecutive"]
