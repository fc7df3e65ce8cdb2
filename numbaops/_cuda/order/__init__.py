"""Order statistics along axes.

`slices` merges the reduced axes into one last axis. `tiles` sorts a short slice within one block of
threads, and longer slices go to the radix sort. For a few quantiles they go to `selection`.
"""
