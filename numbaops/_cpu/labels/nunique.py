"""Distinct counts by label in one slice: its keys are partitioned by group, and then sorted."""

import numpy as np

from numbaops._core import keys
from numbaops._core.group_codes import Coded
from numbaops._cpu.factorize import segmented_sort
from numbaops._cpu.labels import group_index
from numbaops._cpu.pointers.key_source import Source


def distinct_by(values: np.ndarray, coded: Coded) -> np.ndarray:
    """How many distinct values each group has, apart from NaN and NaT. The values are real."""
    grouped, edges = group_index.sort_by_group(coded, Source(values))
    return segmented_sort.count_distinct(grouped, edges, keys.ceiling(values.dtype))
