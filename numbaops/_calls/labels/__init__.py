"""Arguments and plans of the functions by label.

`columns`, `factorization` and `coding` turn labels into integer codes. `values`, `arguments` and
`probe` read the rest of a call. The ops are in `reduce` and `broadcast`, and `batches` and `gather`
let them run a plain kernel on each group. `group_reductions` and `group_scans` exist only by label.
"""
