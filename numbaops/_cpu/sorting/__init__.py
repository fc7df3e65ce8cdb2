"""The stable sort of an array, which is in `stable`, and the stages that grouping shares with it.

`buckets` cuts the range of keys at the quantiles of a sample, `dealing` moves the keys into those
buckets, and `radix` sorts one bucket in cache.
"""
