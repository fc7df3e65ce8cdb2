"""Order statistics of dask arrays."""
