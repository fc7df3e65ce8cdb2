"""The path from a public function to its kernel, which starts in `entry`.

Each family has a folder for its arguments and plans, and `common` has what they share. `intake` and
`foreign` read other libraries' objects, and `routes` hands calls to NumPy where that is quicker.
"""
