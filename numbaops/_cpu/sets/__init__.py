"""The set routines on the CPU: `unique` is in `distinct`, `isin` in `membership`, and `index_in` in
`indexing`.
"""
