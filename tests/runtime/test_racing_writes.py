"""No kernel trusts that two passes over the caller's array agree."""

import pytest

from tests.support import racing_writes
from tests.support.processes import run


@pytest.mark.slow
def test_an_input_that_changes_between_two_kernels_kills_nothing():
    done = run(
        "from tests.support import racing_writes; racing_writes.main()", NUMBAOPS_NUM_THREADS=2
    )
    assert done.splitlines() == list(racing_writes.CALLS)
