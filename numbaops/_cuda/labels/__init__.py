"""Folds by label. No states are merged by atomics, so results repeat bit for bit.

`tables` keeps a state per group in shared memory, and `lists` walks each group's members. `reduce`
chooses between them, and `job` has what they share.
"""
