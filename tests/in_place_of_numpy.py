"""A pytest plugin that puts our functions in place of NumPy's, for running NumPy's own tests."""

import numpy as np

import numbaops as nbo

for name in nbo.__all__:
    if hasattr(np, name):
        setattr(np, name, getattr(nbo, name))
