"""Moving windows.

`panels` copies stretches of slices side by side into the cache, with `movers`. There `tiles` runs
any fold over them, and `short` the order statistics of short windows. `long` takes the others.
"""
