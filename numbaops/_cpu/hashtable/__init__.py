"""The hash table of 64-bit keys behind `unique`, `isin` and `index_in`.

`table` has its memory layout, `build` and `parallel_build` fill it, and `probe` searches it.
"""
