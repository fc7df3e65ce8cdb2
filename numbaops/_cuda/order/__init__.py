"""Order statistics along axes. All of them start from sorted slices.

`slices` gives any axes of an array as one last axis. `tiles` sorts short slices within a block,
and longer ones go to the radix sort.
"""
