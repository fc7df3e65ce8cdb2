import gc

# Compiled kernels leave millions of objects, which each collection walks again.
gc.set_threshold(200_000)
