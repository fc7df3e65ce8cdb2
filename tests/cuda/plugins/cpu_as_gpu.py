"""A pytest plugin that runs the hardware tests at full size, with the CPU in the GPU's place.

    python -m pytest -p tests.cuda.plugins.cpu_as_gpu tests/cuda/test_hardware.py

It shows that their oracles are right and quick enough on that data. It runs no GPU code.
"""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support import compare, device_arrays

nbo.to_device = device_arrays.hold = np.array
compare.is_on_gpu = lambda result: True


def pytest_collection_modifyitems(items):
    for item in items:
        # The CPU warns of all-NaN slices, and a GPU does not.
        item.add_marker(pytest.mark.filterwarnings("ignore:Degrees of freedom"))
        if item.name == "test_more_elements_than_32_bits_count":
            item.add_marker(pytest.mark.skip("it has no oracle, and takes 4 GB"))
