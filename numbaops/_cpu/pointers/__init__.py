"""Support for kernels with scattered access, which work on bare pointers.

`launch` runs such kernels, `key_source` reads any array as keys, and `gather` copies by position.
`strings` and `arrow_strings` hash and compare text, of a fixed width and of any length.
"""
