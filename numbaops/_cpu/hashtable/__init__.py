"""The hash table of 64-bit keys behind `unique`, `isin` and `index_in`.

`table` has its memory layout, `build` fills it, and `probe` searches it.
`few_keys` is a planned way to the distinct keys alone, with a small table.
"""
