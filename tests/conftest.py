import pytest
from hypothesis import HealthCheck, settings

import numbaops as nbo

# No deadline: the first example of a property compiles its kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def strict():
    """A fallback to NumPy must not pose as a kernel. Its own tests use `nbo.strict(False)`."""
    with nbo.strict():
        yield
