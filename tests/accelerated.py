"""A pytest plugin that turns the accelerator on for every array, for other libraries' own tests."""

from numbaops import accel
from numbaops._cpu.compile import jit

# Their arrays are tiny, and have many dtypes and layouts.
jit.drafting = True
accel.install(min_size=0)
