"""The parallel stable sort, which is in `stable`, and the stages that other kernels share with it.

`buckets` cuts the range of keys at the quantiles of a sample, `bucket_scatter` moves the keys into
those buckets by the counting sort in `counting`, and `radix` sorts one bucket in cache.
"""
