"""Moving windows on the CPU.

`driver` runs any reducer over windows of a fixed size. It reads `panels`, which `panel_copy` fills
with pieces of several slices. `bounded_driver` runs one over windows by time, whose limits `bounds`
finds, and reads in place by `runs`. `order` has quantiles and ranks, by `order_short` and
`order_long`.
"""
