"""Drafts: the quick front end must compute just what Numba does."""

import ctypes
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import numbaops as nbo
from numbaops._core import recipe_names
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance
from numbaops._cpu.compile.typesystem import Unsupported, pointer_type
from numbaops._cpu.threads import pool
from numbaops.autograd import grad
from tests.conftest import drafts
from tests.support.processes import run

EDGES = [0, 1, -1, 2, -7, 63, 255, 2**31, -(2**31), 2**53 + 1, 2**63 - 1, 1 - 2**63]


def outputs(kernel, dtypes, inputs):
    """What `kernel(first, second, out)` writes for each input, as a draft and by Numba."""
    signature = *map(pointer_type, dtypes), pointer_type(np.int64)
    function, found = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3), []
    for is_draft in (True, False):
        with drafts(is_draft):
            compiled = function(jit.address(lambda: kernel, signature))
        found.append(table := np.zeros((len(inputs), 40), np.int64))
        for pair, out in zip(inputs, table, strict=True):
            operands = [np.array(x).astype(dtype) for x, dtype in zip(pair, dtypes, strict=True)]
            out[-1] = compiled(*[x.ctypes.data for x in (*operands, out)])
    return [table.tolist() for table in found]


@jit.helper
def bits(number):
    """Tells the value, and whether its type is signed or a float."""
    return np.float64(number).view(np.int64)


def integers(first, second, out):
    a, b = first[0], second[0]
    out[0], out[1], out[2], out[3] = bits(a + b), bits(a - b), bits(a * b), a * b
    out[4], out[5], out[6], out[7] = bits(a & b), bits(a | b), bits(a ^ b), bits(~a) ^ bits(-b)
    out[8], out[9], out[10] = bits(a << (b & 63)), bits(a >> (b & 63)), bits(abs(a))
    out[11], out[12], out[13], out[14] = a < b, a >= b, a == b, not a
    out[15], out[16], out[17] = bits(min(a, b)), bits(max(a, b, 1)), bits(a if b else b)
    out[18], out[19], out[20] = bits(a and b), bits(a or b), bits(np.uint8(a) + (b > 0))
    out[21], out[22], out[23] = bits(a // (b & 255)), bits(a % (b & 255)), bits(a / (b | 1))
    out[24], out[25] = divmod(np.int64(a), np.int64(b))
    return bits(int(a)) + (0 <= a < b)


@pytest.mark.parametrize("dtypes", ["qq", "QQ", "qQ", "Qq", "Ii", "bB"])
def test_integers_follow_numbas_type_rules(dtypes):
    draft, optimised = outputs(integers, dtypes, [*itertools.product(EDGES, EDGES)])
    assert draft == optimised


def floats(first, second, out):
    a, b = first[0], second[0]
    out[0], out[1], out[2], out[3] = bits(a + b), bits(a * 0.1 - b), bits(-a), bits(abs(a))
    out[4], out[5], out[6], out[7] = a < b, a != b, a == b, bool(a)
    out[8], out[9] = bits(min(a, b)), bits(max(a, b))
    return np.int64(a / 3) if abs(a) < 1e9 else 0


@pytest.mark.parametrize("dtypes", ["dd", "fd", "dq"])
def test_floats_follow_numbas_type_rules(dtypes):
    inputs = itertools.product([0.0, -0.0, 1.5, -7.3, np.inf, np.nan], [0, 2, -7])
    draft, optimised = outputs(floats, dtypes, [*inputs])
    assert draft == optimised


@jit.helper
def first_multiple(start, stop, factor):
    for k in range(start, stop):
        if k % factor == 0:
            return k, True
    return -1, False


IS_UNUSED = True


def control(first, second, out):
    a, b, total, pair = first[0], second[0], 0, (0, 1)
    for i in range(b, a):
        pair = pair[1], pair[0] + i
        if i == 1:
            continue
        for j in range(a, i, -2):
            # This widens `total`, in both loops.
            total += j / 2
        if total > 20:
            break
    while a > 0 and b < 0:
        out = advance(out, 1)
        out[0] += a
        a -= 2
    if not IS_UNUSED and a.no_such_attribute:
        return 0
    out[1], out[2] = first_multiple(a, b + 9, 4)
    return int(total * 2) * 1000 + pair[b & 1]


def test_control_flow_is_pythons():
    draft, optimised = outputs(control, "qq", [(9, -7), (4, 0), (4, 5), (-6, 6), (3, -9), (3, 3)])
    assert draft == optimised


def power(first, second, out):
    return first[0] ** 2


def sometimes_defined(first, second, out):
    if first[0]:
        late = 1
    return late


@pytest.mark.parametrize("kernel", [power, sometimes_defined])
def test_what_a_draft_cannot_translate_is_refused(kernel):
    with pytest.raises(Unsupported):
        outputs(kernel, "qq", [])


def everyday_calls():
    x = np.random.default_rng(0).random((30, 40))
    folds = nbo.nanvar(x, axis=0), nbo.argmax(x), nbo.cumsum(x), nbo.sum(x, where=x > 0.5)
    others = nbo.isnan(x), nbo.ones_like(x), grad(nbo.nanmean)(x), nbo.median(x)
    return [result.tobytes() for result in (*folds, *others)]


def test_drafts_give_the_same_bits_and_never_stand_in_for_optimised_kernels(monkeypatch):
    makers, stored = [], jit._stored

    def recorded(make, kernel):
        makers.append((make, recipe_names.name_of((kernel.build, kernel.recipe))))
        return stored(make, kernel)

    pool.launcher()
    monkeypatch.setattr(jit, "_addresses", {})
    monkeypatch.setattr(jit, "_stored", recorded)
    monkeypatch.setattr(jit, "_obtain", lambda kernel: jit._load(*jit._optimised(kernel))[0])
    with drafts():
        drafted = everyday_calls()
    assert everyday_calls() == drafted
    quick, full = ({n for m, n in makers if m is x} for x in (jit._compile_draft, jit._compile))
    assert quick
    assert quick <= full


def test_drafts_need_no_numba_and_have_their_own_files(tmp_path):
    code = """
        from numbaops._core import plans
        from numbaops._cpu.compile import jit
        for jit.drafting in (True, False):
            plans.forget()
            nbo.isnan(x)
            print(len(os.listdir(os.environ["NUMBAOPS_CACHE_DIR"])), "numba" in sys.modules)
    """
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path).split() == ["3", "False", "5", "True"]


def test_threads_that_need_one_kernel_compile_it_once():
    builds = []

    def build():
        builds.append(time.sleep(0.05))
        return integers

    signature = (pointer_type(np.int64),) * 3
    with drafts(), ThreadPoolExecutor(4) as threads:
        addresses = set(threads.map(lambda _: jit.address(build, signature), range(4)))
    assert len(builds) == len(addresses) == 1
