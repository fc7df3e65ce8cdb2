"""Hypothesis, for the modules that `python -m tests.cuda` imports on machines that may lack it.

Without Hypothesis the property tests are skipped, and the other tests in their modules still run.
"""

from unittest import mock

import pytest

__all__ = ["given", "hnp", "st"]

try:
    import hypothesis.extra.numpy as hnp
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
except ModuleNotFoundError:
    hnp = st = mock.MagicMock()

    def given(*strategies, **named):
        return pytest.mark.skip("could not import 'hypothesis'")
else:
    # There is no deadline, because the first example of a property compiles its kernel.
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=60,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")
