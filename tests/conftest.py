import pytest
from hypothesis import HealthCheck, settings

import numbaops as nbo
from numbaops._calls.devices import cuda_status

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


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and (status := cuda_status()).startswith("unavailable"):
        pytest.skip(f"CUDA is {status}")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def place(request):
    """Puts an array where each back end wants it. `nbo.to_host` brings a result back."""
    return nbo.to_device if request.param == "cuda" else nbo.to_host


@pytest.fixture
def threads():
    """`set_num_threads`, undone after the test."""
    before = nbo.get_num_threads()
    yield nbo.set_num_threads
    nbo.set_num_threads(before)
