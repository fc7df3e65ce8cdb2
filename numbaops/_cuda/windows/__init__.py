"""Moving windows on a GPU.

`driver` runs any reducer over windows of a fixed size, and `bounded_driver` over those by time.
`order` has quantiles and ranks, and leaves those of short windows to `short_order`.
"""
