"""Selection for the median, quantiles and partitions: values at given ranks, without a sort."""
