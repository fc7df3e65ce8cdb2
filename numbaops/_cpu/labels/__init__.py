"""Folds and quantiles by label.

`reduce` chooses among three `drivers`: lists of rows, runs along a slice, or a table of states.
`group_index` lists each group's members for the first two, and for `quantiles` and `nunique`.
`scan` runs a cumulative function of one slice.
"""
