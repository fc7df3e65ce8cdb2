"""Order statistics along axes. All of them start from sorted slices.

`slices` merges the reduced axes into one last axis. `tiles` sorts a short slice within one block of
threads, and longer slices go to the radix sort.
"""
