import gc
import os

# Tests count on their kernels, and so do the processes that they start. `test_background` doesn't.
os.environ["NUMBAOPS_BACKGROUND_COMPILE"] = "0"

# Compiled kernels leave millions of objects, which each collection walks again.
gc.set_threshold(200_000)
