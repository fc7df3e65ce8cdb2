"""Order statistics along axes: quantiles, sorts, partitions, ranks and robust statistics.

`quantiles` (with the median), `sorts`, `ranks` and `robust` choose a method by the length and
number of the slices. `network` sorts short slices, one in each SIMD lane. `slice_buffers` copies
longer ones to a thread's buffer as keys. `select` finds the values at given ranks: by quickselect
in such a buffer, or with all threads in one long slice. `interpolate` makes quantiles of them.
"""
