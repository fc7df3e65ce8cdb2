"""The hash table of 64-bit keys behind `unique`, `isin` and `index_in`.

`table` has its memory layout, `build` fills it, and `probe` searches it.
"""
