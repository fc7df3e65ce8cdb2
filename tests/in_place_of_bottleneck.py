"""A pytest plugin that puts our functions in place of bottleneck's, for running its own tests."""

import bottleneck

import numbaops as nbo
from numbaops._cpu.compile import jit

NAMES = [*bottleneck.get_functions("move", as_string=True), "push", "rankdata", "nanrankdata"]

# Its arrays are tiny, and have many layouts.
jit.drafting = True
for name in NAMES:
    setattr(bottleneck, name, getattr(nbo, name))


def pytest_collection_modifyitems(items):
    items[:] = [x for x in items if "move_test" in x.nodeid or any(n in x.name for n in NAMES)]
