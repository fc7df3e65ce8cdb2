"""Folds and quantiles by label.

`reduce` chooses a method for a fold's `work`. The two `drivers` take lists of rows or of runs,
which `group_index` makes, also for `quantiles` and `nunique`. `table_driver` scatters into a table,
as `table_plan` cuts it up. `scan` runs a cumulative function of one slice.
"""
