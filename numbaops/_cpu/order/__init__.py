"""Order statistics along axes: quantiles, sorts, partitions and ranks."""
