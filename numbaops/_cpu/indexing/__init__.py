"""NumPy's indexing by one mask or one integer array, and `nonzero`, on all threads.

Each function takes plain NumPy arrays and gives NumPy's own result, strides included. It returns
None, having changed nothing, where NumPy would be as quick, would raise or would warn. The one
exception is an index out of range, which raises IndexError.

`masks` and `integers` have the functions, and `thresholds` says when they run. `bitmap` packs a
mask into bits and lists its hits, `hits` moves their items, and `results` allocates as NumPy does.
"""
