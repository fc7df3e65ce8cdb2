"""xarray's functions, and which of their calls we take. It is imported once xarray has been."""

from collections.abc import Iterator

from numbaops.accel._gates import Target


def targets() -> Iterator[Target]:
    """Each function to divert."""
    yield from ()
