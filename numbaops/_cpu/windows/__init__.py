"""Moving windows on the CPU.

`driver` runs any reducer over windows. `order` computes quantiles and ranks, by `order_short` or
`order_long`. The kernels read `panels`, which `panel_copy` fills with pieces of several slices.
"""
