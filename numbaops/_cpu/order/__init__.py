"""Order statistics along axes: quantiles, sorts, partitions, ranks and robust statistics.

`quantiles`, `sorts`, `ranking` and `robust` choose a method by the slices' length and number.
`short` takes neighbouring slices through a sorting network, a SIMD lane each. `lines` gives each
thread whole slices, as keys in a buffer. `long`, and `surveying` with its `census`, have all
threads search one slice where it lies.
"""
