"""Random trees over dtypes, layouts, broadcasts and special values give NumPy's bits."""

import operator
import os
import random

import numpy as np
import pytest

import numbaops as nbo
from numbaops._fusion import operations
from numbaops._fusion.statement import Statement
from tests.fusion.comparison import described, outcome

pytestmark = pytest.mark.draft_kernels

# Set NUMBAOPS_TEST_TREES for a longer search.
TREES = int(os.environ.get("NUMBAOPS_TEST_TREES", "60"))
UFUNCS = sorted(
    {x for x in vars(np).values() if isinstance(x, np.ufunc) and operations.is_supported(x)}
    - {np.isnat},
    key=lambda ufunc: ufunc.__name__,
)
# These would show the sign of a NaN that an operation made, which is unspecified.
ON_LEAVES = (np.signbit, np.copysign)
DTYPES = [*"ffffdddd?bBhiIllLeFD", ">f8", ">i2"]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, np.inf, -np.inf, np.nan, 1e-40, 3e38, -1e308, 6e4]
SCALARS = [0, 1, 2, -1, 3, 300, 2**40, 0.5, 2.0, 0.1, -0.0, 1e300, np.nan, True, 1j]
SCALARS += [np.float32(0.1), np.float64(2), np.int8(-3), np.uint64(5), np.array(1.5)]


def random_array(rng, shape, is_tame):
    numbers, dtype = np.random.default_rng(rng.getrandbits(32)), np.dtype(rng.choice(DTYPES))
    shape = [1 if rng.random() < 0.1 else n for n in shape][rng.random() < 0.1 :] or [1]
    steps = [rng.choice([1, 1, 1, 1, 1, 1, -1, 2, 7]) for _ in shape]
    whole = [n * abs(step) for n, step in zip(shape, steps, strict=True)]
    parts = numbers.uniform(0.1, 3, (2, *whole)) * (
        1 if is_tame else numbers.integers(-9, 9, whole)
    )
    if dtype.kind in "fc" and not is_tame:
        parts = np.where(
            numbers.random(parts.shape) < 0.3, numbers.choice(FLOATS, parts.shape), parts
        )
    with np.errstate(all="ignore"):
        array = np.empty(whole, dtype, rng.choice("CCF"))
        array[...] = parts[0] if dtype.kind in "fc" else parts[0].astype(int) + is_tame
        if dtype.kind == "c":
            array.imag = parts[1]
    return array[tuple(slice(None, None, step) for step in steps)]


def random_case(seed):
    """A tree, as `Statement` takes it, and its leaves."""
    rng = random.Random(seed)
    shape, is_tame = rng.choice([(150,), (3, 70), (70, 3), (2, 5, 19)]), rng.random() < 0.4
    leaves = [random_array(rng, shape, is_tame) for _ in range(3)]

    def constant(value):
        leaves.append(value)
        return len(leaves) - 1

    def tree(depth, may_be_scalar=False):
        if may_be_scalar and rng.random() < 0.3:
            return constant(rng.choice(SCALARS))
        if not depth:
            return rng.randrange(3)
        kind, below = rng.random(), rng.randrange(depth)
        if kind < 0.35:
            function = rng.choice([*operations.OPERATORS, *[*operations.OPERATORS][:4] * 4])
            return function, *rng.sample([tree(depth - 1), tree(below, True)], 2)
        if kind < 0.75:
            ufunc = rng.choice(UFUNCS)
            others = [tree(below * (ufunc not in ON_LEAVES), True) for _ in range(ufunc.nin - 1)]
            return ufunc, tree((depth - 1) * (ufunc not in ON_LEAVES)), *others
        if kind < 0.8:
            return operator.pow, tree(depth - 1), constant(rng.choice([2, 0.5, -1, 0, 1, 2.0, 3]))
        if kind < 0.87:
            return np.where, tree(below), tree(depth - 1, True), tree(below, True)
        if kind < 0.91:
            bounds = [constant(rng.choice([None, 0, 1, 2.5, 300])) for _ in range(2)]
            return np.clip, tree(depth - 1), *bounds
        if kind < 0.98:
            return np.astype, tree(depth - 1), constant(np.dtype(rng.choice("?bhilefdFD")))
        return np.nan_to_num, tree(depth - 1)

    return tree(3), leaves


def evaluate(tree, *leaves):
    if isinstance(tree, int):
        return leaves[tree]
    operands = [evaluate(operand, *leaves) for operand in tree[1:]]
    # The function would attribute its warnings to a line of NumPy's own.
    return operands[0].astype(operands[1]) if tree[0] is np.astype else tree[0](*operands)


@pytest.mark.parametrize("seed", range(TREES))
def test_a_random_tree_equals_numpy(seed):
    tree, leaves = random_case(seed)
    expected, warned = outcome(evaluate, tree, *leaves)
    assert outcome(nbo.fuse(evaluate), tree, *leaves) == (expected, warned)
    if (result := Statement(tree).evaluate(*leaves)) is not None:
        assert (described(result), {}) == (expected, warned)


def test_most_random_trees_have_a_kernel():
    cases = [random_case(seed) for seed in range(200)]
    assert sum(Statement(tree).layout(*leaves) is not None for tree, leaves in cases) > 100


@pytest.mark.parametrize("dtype", "?bLefdD")
def test_every_ufunc_has_a_kernel_where_numpy_has_a_loop(dtype):
    array = np.ones(5, dtype)
    for ufunc in UFUNCS:
        # A signed integer may be a negative exponent, which raises.
        if outcome(ufunc, *[array] * ufunc.nin)[0][0] is np.ndarray and ufunc is not np.power:
            assert Statement((ufunc, *[0] * ufunc.nin)).layout(array), ufunc
