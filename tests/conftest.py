import contextlib
from types import SimpleNamespace
from unittest import mock

import pytest

import numbaops as nbo
from numbaops._calls.devices import cuda_status
from numbaops._calls.routes import rules
from numbaops._core import cache, plans, recipe_names
from numbaops._cpu import scans
from numbaops._cpu.compile import jit
from tests.support import strategies  # noqa: F401 (It seeds every property test.)
from tests.support.route_comparison import ROUTES


@pytest.fixture(autouse=True)
def strict():
    """A fallback to NumPy must not pose as a kernel. Its own tests use `nbo.strict(False)`."""
    with nbo.strict():
        yield


@pytest.fixture(autouse=True, scope="session")
def kernels_only():
    """Small input must reach the kernels, so the routes to NumPy are closed by default.

    For the same reason, scans are cut into segments as soon as they can be.
    """
    with rules.closed(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(scans, "_FEWEST_CUT", 0)
        yield


@pytest.fixture(params=["kernels", "routes"])
def both_ways(request):
    """Runs a test with the routes to NumPy closed, and again with them open as users have them."""
    with rules.only(ROUTES if request.param == "routes" else {}):
        yield


@contextlib.contextmanager
def drafts(wanted=True):
    """Whether kernels are left unoptimised within a block. None outlives it in a plan."""

    def switch(drafting):
        jit.drafting = drafting
        plans.forget()

    before = jit.drafting
    switch(wanted)
    try:
        yield
    finally:
        switch(before)


@pytest.fixture(autouse=True, scope="module")
def optimisation(request):
    """Modules marked `draft_kernels` run unoptimised kernels, which compile six times as fast.

    The mark suits tests of what surrounds the kernels, and not of their own numbers or loads.
    """
    marked = request.node.get_closest_marker("draft_kernels") is not None
    with drafts(marked):
        yield


def name_of(recipe):
    """One of ours without a name would work, and be compiled again in every process."""
    try:
        return recipe_names.name_of(recipe)
    except recipe_names.Nameless as error:
        if not error.args[0].__module__.startswith(("tests.", "__main__")):
            pytest.fail(f"{error} has no name")
        raise


@pytest.fixture(autouse=True)
def our_recipes_have_names(monkeypatch):
    monkeypatch.setattr(
        cache, "recipe_names", SimpleNamespace(name_of=name_of, Nameless=recipe_names.Nameless)
    )


def pytest_runtest_setup(item):
    # A stand-in for the GPU that doesn't work must fail its tests, not skip them.
    stand_ins = "tests.cuda.plugins.warp_simulator", "tests.cuda.plugins.cpu_as_gpu"
    if any(map(item.config.pluginmanager.has_plugin, stand_ins)):
        return
    if item.get_closest_marker("cuda") and (status := cuda_status()).startswith("unavailable"):
        pytest.skip(f"CUDA is {status}")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def place(request):
    """Puts an array where each back end wants it. `nbo.to_host` brings a result back."""
    return nbo.to_device if request.param == "cuda" else nbo.to_host


@pytest.fixture
def threads():
    """`set_num_threads` with a core for each, undone after the test."""
    before = nbo.get_num_threads()
    with mock.patch("numbaops._cpu.threads.cores.allowed", return_value=1024):
        yield nbo.set_num_threads
    nbo.set_num_threads(before)
