"""Warnings that depend on the data."""

import warnings

import numpy as np
import pytest
from numpy import inf, nan

import numbaops as nbo

FRESH_NAN = inf - inf


def kinds_of_warning(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*args, **kwargs)
    return result, {
        (w.category, str(w.message).split(" encountered")[0].rstrip(".")) for w in caught
    }


@pytest.mark.parametrize(
    ("name", "x", "kwargs"),
    [
        ("sum", [1e308, 1e308], {}),
        ("sum", np.full(3, 3e38, "f4"), {}),
        ("nansum", np.full(3, 6e4, "f2"), {}),
        ("sum", [inf, -inf], {}),
        ("nansum", [inf, nan, -inf], {}),
        ("sum", [inf, 1.0], {}),
        ("sum", [nan, 1.0], {}),
        ("sum", [FRESH_NAN, 1.0], {}),
        ("sum", [1.0], {"initial": inf}),
        ("sum", [inf, -inf], {"where": [True, False]}),
        ("sum", [1 + 1j], {"dtype": "f8"}),
        ("prod", [1e200, 1e200], {}),
        ("prod", [inf, 0.0], {}),
        ("cumsum", [1e308, 1e308, 1.0], {}),
        ("cumsum", [inf, -inf], {}),
        ("mean", np.empty(0), {}),
        ("nanmean", [nan, nan], {}),
        ("nanmean", np.empty(0), {}),
        ("var", [1.0, inf], {}),
        ("var", [1e200, -1e200], {}),
        ("var", [1.0], {"ddof": 1}),
        ("var", [1.0, 2.0], {"ddof": 2}),
        ("nanvar", [1.0, nan], {"ddof": 1}),
        ("nanstd", [nan], {}),
        ("nanmax", [nan], {}),
        ("nanmax", [nan], {"initial": 1}),
        ("nanmin", np.array(["NaT"], "M8[s]"), {}),
        ("max", [nan, inf], {}),
    ],
)
def test_results_and_warnings_are_numpys(name, x, kwargs):
    x = np.asarray(x)
    want, expected = kinds_of_warning(getattr(np, name), x, **kwargs)
    # The second call takes the remembered plan.
    for _ in range(2):
        got, caught = kinds_of_warning(getattr(nbo, name), x, **kwargs)
        np.testing.assert_array_equal(got, want, strict=True)
        assert caught == expected


def test_errstate_is_honoured():
    x = np.full(300_000, 1e308)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="overflow"):
        nbo.sum(x)
    with np.errstate(over="ignore"):
        assert nbo.sum(x) == inf


def test_a_nan_that_becomes_an_integer_warns():
    with pytest.warns(RuntimeWarning, match="invalid value"):
        nbo.sum([nan], dtype="i8")


def test_a_warning_points_at_the_caller():
    with pytest.warns(RuntimeWarning, match="Mean of empty slice") as caught:
        nbo.nanmean([nan])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "option"), [("nansum", "weights"), ("nanmean", "weights"), ("var", "mean")]
)
def test_the_cause_is_sought_under_where_beside_a_second_array(name, option):
    def reduced(*values):
        second = np.full(1 if option == "mean" else 4, 2.0)
        return getattr(nbo, name)(np.array(values), where=np.arange(4) < 3, **{option: second})

    assert reduced(np.inf, 1, 2, 3) == np.inf
    if name != "nanmean":
        # The infinity that is left out doesn't explain the result.
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert reduced(1.7e308, 1.7e308, 1, np.inf) == np.inf
    if name != "var":
        with pytest.warns(RuntimeWarning, match="invalid"):
            assert np.isnan(reduced(np.inf, -np.inf, 1, 2))
