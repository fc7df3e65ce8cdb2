"""The benchmark of whole programs must notice when the runs' answers differ."""

import numpy as np
import pytest

from benchmarks.programs import check


def answers(mean=285.0, count=1_000_000):
    return {"mean": np.array([mean, np.nan]), "count": np.array([count])}


def test_rounding_may_differ_from_the_plain_run():
    check(answers(), [answers(285.01), answers(285.01)])


@pytest.mark.parametrize(
    "accelerated",
    [[answers(287.0)], [answers(np.nan)], [answers(count=1_000_001)], [answers(), answers(285.01)]],
)
def test_nothing_else_may_differ(accelerated):
    with pytest.raises(AssertionError):
        check(answers(), accelerated)
