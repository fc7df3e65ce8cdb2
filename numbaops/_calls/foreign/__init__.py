"""A public call in which some argument is another library's object, or has a mask.

`calling` has the steps. `deferring` says whether NumPy would leave the call to the object. If not,
`preparing` turns each such argument into a plain array that means the same to the function, going
by `roles`, and the call is made again. `masked` has the functions that give `np.ma`'s results.
"""
