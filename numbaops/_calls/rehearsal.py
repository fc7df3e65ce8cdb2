"""Doing without a call's kernels while the background compiler makes them.

A miss in the cache names only the first kernel that a call lacks, and which others it needs can
depend on the data. So the compiler also *rehearses* the call, on synthetic arrays of the same kind.
The request is a file, so it holds only a coarse summary of each array, and none of its values.
"""

import contextlib
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.routes import rules
from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._cpu.compile import background, jit
from numbaops._cpu.threads import pool

# The most elements of a synthetic array. Larger arrays are treated alike by nearly all methods.
_MAX_SIZE = 1 << 22
# So many elements are looked at for a summary.
_SAMPLE_SIZE = 2048
_OPTION_TYPES = (type(None), type(NO_VALUE), int, float, str, type, np.dtype, np.generic)

# The rehearsals that this process has asked for, with their shapes rounded.
_posted: set[Hashable] = set()


class _Summary(NamedTuple):
    """What decides the kernels that an array needs."""

    dtype: np.dtype
    shape: tuple[int, ...]
    # The axes from the outermost in memory to the innermost, and whether that one has gaps.
    axes: tuple[int, ...]
    is_strided: bool
    # The range of the values and their number, as powers of two. Fractions have a range of None.
    range_bits: int | None
    distinct_bits: int
    has_negatives: bool
    has_nan: bool
    # 1 if the values seem to ascend, -1 if they seem to descend, and otherwise 0.
    direction: int


@contextlib.contextmanager
def without_waiting(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> Iterator[None]:
    """A block that is abandoned, with no error, at the first kernel that isn't compiled yet.

    The block makes the call that the arguments describe, and returns its result. The code after it
    gets the same result in another way. `function` must be importable by its name. Of nested
    blocks, the outermost is abandoned.
    """
    is_outermost = not jit.has_alternative.get()
    try:
        with setting(jit.has_alternative, True):
            yield
    except jit.NotCompiled as error:
        if not is_outermost:
            raise
        # From Python 3.12 on, the traceback is in a cycle, which would keep the callers' arrays.
        error.__traceback__ = None
        post(function, arguments, keywords)


def post(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> None:
    """Have the compiler rehearse a call, unless it has an argument that can't be described."""
    summaries: list[_Summary] = []
    try:
        described = _describe((tuple(arguments), tuple(keywords.values())), summaries)
    except TypeError:
        return
    key = function, *keywords, repr(_map_summaries(_rounded, described))
    if key not in _posted:
        _posted.add(key)
        lengths = _shortened([summary.shape for summary in summaries])
        background.suggest(_rehearse, function, described, [*keywords], lengths, pool.width())


def _describe(value: object, summaries: list[_Summary]) -> object:
    """`value` with a summary in place of each array, which is also added to the list."""
    if isinstance(value, _OPTION_TYPES):
        return value
    if type(value) is tuple or (type(value) is list and np.ndarray in map(type, value[:1])):
        return tuple(_describe(item, summaries) for item in value)
    if not isinstance(value, np.ndarray | list):
        raise TypeError
    summaries.append(_summarise(np.asarray(value)))
    return summaries[-1]


def _summarise(array: np.ndarray) -> _Summary:
    if not (dtypes.has_kernel(array.dtype) or array.dtype.kind in "SU"):
        raise TypeError
    axes = tuple(sorted(range(array.ndim), key=lambda k: -abs(array.strides[k])))
    is_strided = array.size > 1 and array.itemsize not in array.strides
    # An odd step doesn't fall in with the even periods that data often has.
    sample = array.flat[:: array.size // _SAMPLE_SIZE | 1]
    has_nan = bool((sample != sample).any())
    sample = sample[sample == sample]
    steps = sample[:-1], sample[1:]
    direction = 1 if (steps[0] <= steps[1]).all() else -int((steps[0] >= steps[1]).all())

    distinct = len(set(sample.tolist()))
    if 2 * distinct > sample.size:
        # Among m draws from n values there are about m * m / 2n repeats.
        repeats = sample.size - distinct
        distinct = min(sample.size**2 // (2 * repeats), array.size) if repeats else array.size
    range_bits: int | None = 40
    has_negatives = False
    if sample.size and array.dtype.kind not in "SU":
        numbers = sample.astype(np.int64 if array.dtype.kind in "mM" else sample.dtype).real
        least, most = float(numbers.min()), float(numbers.max())
        range_bits, has_negatives = min(math.frexp(most - least)[1], 62), least < 0
        if not all(float(number).is_integer() for number in numbers[:64].tolist()):
            range_bits = None
    kind = range_bits, max(distinct - 1, 0).bit_length(), has_negatives, has_nan, direction
    return _Summary(array.dtype, array.shape, axes, is_strided, *kind)


def _rounded(summary: _Summary) -> _Summary:
    """The same for arrays of similar shapes, so that a loop over many asks only a few times."""
    return summary._replace(shape=tuple(length.bit_length() for length in summary.shape))


def _map_summaries(change: Callable[[_Summary], object], described: object) -> Any:
    if type(described) is tuple:
        return tuple(_map_summaries(change, item) for item in described)
    return change(described) if isinstance(described, _Summary) else described


def _shortened(shapes: Sequence[tuple[int, ...]]) -> dict[int, int]:
    """What to make of each length of the arrays that are too large. Equal lengths stay equal."""
    large, longest = [shape for shape in shapes if math.prod(shape) > _MAX_SIZE], _MAX_SIZE
    while any(math.prod(min(n, longest) for n in shape) > _MAX_SIZE for shape in large):
        longest = longest * 3 // 4
    return {n: min(n, longest) for shape in large for n in shape}


def _synthesise(summary: _Summary, lengths: Mapping[int, int]) -> np.ndarray:
    dtype, shape = summary.dtype, [lengths.get(n, n) for n in summary.shape]
    size, rng = math.prod(shape), np.random.default_rng(0)
    count = min(1 << summary.distinct_bits, size)
    if summary.range_bits is None:
        values: np.ndarray = rng.random(count) - summary.has_negatives / 2
    else:
        span = 1 << summary.range_bits
        values = rng.choice(span, count, replace=count > span) - summary.has_negatives * span // 2
    values = (values if count == size else rng.choice(values, size)).astype(dtype)
    if summary.direction:
        values = np.sort(values)[:: summary.direction]
    if summary.has_nan:
        values[::10] = "NaT" if dtype.kind in "mM" else np.nan

    stored, step = [shape[k] for k in summary.axes], 1 + summary.is_strided
    array = np.empty([*stored, step], dtype)[..., 0].transpose(np.argsort(summary.axes).tolist())
    array[...] = values.reshape(shape)
    return array


def _rehearse(
    function: Callable[..., object],
    described: object,
    names: list[str],
    lengths: Mapping[int, int],
    threads: int,
) -> None:
    """Make the call in the compiler's process, with the methods of so many threads, but on one."""
    arguments, options = _map_summaries(lambda x: _synthesise(x, lengths), described)
    pool.set_num_threads(threads)
    with pool.alone(), rules.closed(), warnings.catch_warnings(action="ignore"):
        function(*arguments, **dict(zip(names, options, strict=True)))
