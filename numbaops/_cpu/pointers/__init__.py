"""Support for kernels with scattered access, which work on bare pointers.

`launch` runs such kernels, and `key_source` reads any array as keys. `copying` moves items by
position, which `gather` offers as `take`. `strings` and `arrow_strings` hash and compare text, of a
fixed width and of any length.
"""
