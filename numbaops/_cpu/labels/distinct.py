"""Distinct counts by label of one slice: its keys are dealt to their groups, and sorted there."""

import numpy as np

from numbaops._core import keys
from numbaops._core.coded import Coded
from numbaops._cpu.grouping import stretches
from numbaops._cpu.labels import lining
from numbaops._cpu.pointers.source import Source


def distinct_by(values: np.ndarray, coded: Coded) -> np.ndarray:
    """How many distinct values each group has, apart from NaN and NaT. The values are real."""
    dealt, edges = lining.deal(coded, Source(values))
    return stretches.count_distinct(dealt, edges, keys.ceiling(values.dtype))
