"""Comparing all that a call gives and reports with what another does."""

import collections
import copy
import warnings

import numpy as np

import numbaops as nbo


def described(value):
    """All of a result but the signs and payloads of its NaNs."""
    if isinstance(value, dict):
        return {name: described(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value), [*map(described, value)]
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return type(value), repr(value)
    strides = [stride for stride, n in zip(value.strides, value.shape, strict=True) if n > 1]
    parts = [value.real, value.imag] if value.dtype.kind == "c" else [value]
    if value.dtype.kind in "fc":
        parts = [np.where(np.isnan(part), np.nan, part) for part in parts]
    return type(value), value.dtype, value.shape, strides, [part.tobytes() for part in parts]


def outcome(function, *args):
    """The result or the error, and how often each warning came from each line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = described(function(*args))
        except Exception as error:
            result = type(error), str(error)
    return result, collections.Counter((x.category, str(x.message), x.lineno) for x in caught)


def assert_unchanged_by_fuse(function, *args):
    """The two calls get copies of the arguments, and must leave those alike too."""
    plain, fused = copy.deepcopy(args), copy.deepcopy(args)
    expected = outcome(function, *plain)
    assert outcome(nbo.fuse(function), *fused) == expected
    assert described(fused) == described(plain)
    return expected


def kernels(function, *args):
    """The lines of `explain` that name a kernel."""
    lines = nbo.fuse(function).explain(*args).splitlines()
    return [line for line in lines if line.startswith("kernel")]
