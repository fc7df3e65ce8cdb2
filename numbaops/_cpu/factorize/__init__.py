"""Finds the groups of equal values, rows or strings. The entry point is `factors.factorize`.

`dispatch` picks a method from the estimates of `cardinality`: `runs`, `direct_table`,
`repeat_filter`, `few_keys`, `by_hash`, `in_cache` or `by_sort`. `rows` and `text` reduce rows and
strings to such keys. `lexsort`, `ties` and `segmented_sort` sort within groups.
"""
