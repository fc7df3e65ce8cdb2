"""Compiling: beside Ctrl-C, users' settings of Numba, and its private API."""

import ast
import ctypes
import inspect
import math
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit
from numba.core.callconv import CPUCallConv
from numba.core.compiler import run_frontend
from numba.core.registry import cpu_target

from numbaops._core import interrupts
from numbaops._cpu.compile import jit, templates
from numbaops._cpu.compile.intrinsics import WORD
from numbaops._cpu.compile.numba import lowering, pipeline, target, translation
from numbaops._cpu.compile.typesystem import words
from tests.support.processes import INTERRUPTING, linux, run

# The modules that use Numba's private API.
PRIVATE = lowering, pipeline, target, translation


def test_ctrl_c_in_the_first_compilation_spares_the_later_ones(tmp_path):
    code = f"attempt = lambda: nbo.sum(x){INTERRUPTING}print(nbo.sum(x), nbo.max(x))"
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path) == "1000000.0 1.0"


@linux
def test_ctrl_c_reaches_every_handler_once_a_block_is_over():
    code = """
        import faulthandler, signal, tempfile
        from numbaops._core import interrupts
        calls, native = [], tempfile.TemporaryFile()
        signal.signal(signal.SIGINT, lambda number, frame: calls.append(number))
        faulthandler.register(signal.SIGINT, native, chain=True)
        try:
            with interrupts.deferred():
                with interrupts.deferred():
                    signal.raise_signal(signal.SIGINT)
                assert not calls
                raise ValueError
        except ValueError:
            assert calls == [signal.SIGINT]
        signal.raise_signal(signal.SIGINT)
        assert len(calls) == 2 and native.tell()
    """
    run(code)


def test_other_threads_leave_ctrl_c_alone():
    handler = interrupts.deferred()(lambda: signal.getsignal(signal.SIGINT))
    with ThreadPoolExecutor() as other:
        assert other.submit(handler).result() is signal.getsignal(signal.SIGINT)


@pytest.mark.parametrize(
    "settings",
    [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_DISABLE_JIT": 1, "NUMBA_BOUNDSCHECK": 1}],
    ids=["processor", "debugging"],
)
def test_numba_settings_of_users_work_and_never_change(settings, tmp_path):
    code = """
        from numba import config
        class Watched(type(config)):
            def __setattr__(self, name, value):
                raise AssertionError(f"{name} was set")
        config.__class__ = Watched
        every = np.arange(1 << 16, dtype="u2").view("f2").reshape(1, -1)
        np.testing.assert_array_equal(nbo.max(every, axis=0), every[0])
        assert nbo.isin(np.arange(1000) << 40, np.arange(500) << 41).sum() == 500
    """
    run(code, NUMBAOPS_CACHE_DIR=tmp_path, **settings)


def required(function):
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]


def test_numba_has_every_method_that_we_override():
    ours = [
        (kind, name, method)
        for module in PRIVATE
        for kind in vars(module).values()
        if inspect.isclass(kind) and kind.__module__ == module.__name__
        if kind.__base__ is not object
        for name, method in vars(kind).items()
        if inspect.isfunction(method) and name != "__init__"
    ]
    assert ours
    for kind, name, method in ours:
        # The base of calling conventions declares few of their methods.
        inherited = getattr(CPUCallConv if kind is target._AsInC else kind.__base__, name)
        inspect.signature(method).bind(*required(inherited))


def test_numba_has_every_attribute_that_we_set():
    context = cpu_target.target_context
    code = run_frontend(lambda: 0)
    owners = context, context.codegen(), context.codegen().create_library("any"), code
    nodes = ast.walk(ast.parse("".join(map(inspect.getsource, PRIVATE))))
    stored = {n.attr for n in nodes if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store}
    # The first is llvmlite's, and public. The others are our own.
    ours = {"_function", "_parameters", "_signatures", "_values"}
    for name in stored - {"data_layout", *ours}:
        assert any(hasattr(owner, name) for owner in owners), name


def test_numba_has_every_attribute_that_we_read():
    # The cache would hide a missing one, and it keeps nothing of these.
    class Steps:
        def twice(self, builder, value):
            return builder.mul(value, WORD(2))

    twice, less = templates.step("twice"), jit.helper(lambda value: value - 1)

    def plain():
        return lambda value: less(value)

    def completed():
        return templates.Completed(lambda: lambda value: twice(less(value)), (), Steps())

    function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
    assert [function(jit.address(b, words(1)))(4) for b in (plain, completed)] == [3, 6]


@jit.helper
def scaled(value, by=3, *others):
    return value * by + len(others)


def arithmetic(a, b):
    pair, total = (a, b / 2), 0
    for i in range(a, b, -2):
        total += min(i, b + 3) * max(i, 1, a - 2) + (i if i % 3 else -i // 2)
    quotient, rest = divmod(a, b)
    total += scaled(a) + scaled(a, by=b) + scaled(a, b, a, a) + quotient * rest + abs(b) + a**2
    total += int(pair[1]) + math.floor(pair[1]) + round(math.sqrt(a)) + bool(b) + pair[:1][0]
    return total + (np.float64(a).view(np.int64) >> 48) + np.uint8(a << 6) + (a, b)[a & 1]


def control(a, b):
    first, second, total = a, b, 0
    for i in range(b, a):
        first, second = second, first + i
        if i == 1:
            continue
        if i > 1:
            late = i / 2
        if i > 2:
            total += late
        for j in range(np.uint64(2)):
            total += j
        if total > 20:
            break
    else:
        total -= 100
    for i in range(a, b, 3):
        total += i
    while a > 0 and b < 0:
        previous, a = a, a - 2
        total += previous
    return int(total) * 1000 + first - second


@pytest.mark.parametrize("pair", [(9, -7), (4, 0), (4, 5), (-6, 6), (3, 3)])
def test_kernels_branch_and_loop_as_python_does(pair):
    function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)
    assert function(jit.address(build_control, words(2)))(*pair) == control(*pair)


def build_control():
    return control


def test_kernels_compute_as_numba_does_and_leave_its_own_functions_working():
    function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)
    before = function(jit.address(lambda: arithmetic, words(2)))
    theirs = njit(arithmetic)
    want = [theirs(*pair) for pair in [(9, -7), (4, 5)]]
    after = function(jit.address(lambda: arithmetic, words(2)))
    assert [before(9, -7), before(4, 5)] == [after(9, -7), after(4, 5)] == want


def test_a_division_by_zero_gives_infinity_whatever_was_compiled_before(tmp_path):
    # Numba compiles a power's own division with Python's rules.
    code = """
        import ctypes
        from numbaops._cpu.compile import jit, typesystem
        function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)
        for kernel in (lambda a, b: float(a)**b == 1, lambda a, b: a / float(b) == np.inf):
            print(function(jit.address(lambda: kernel, typesystem.words(2)))(2, 0))
    """
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path).split() == ["1", "1"]


def test_compiling_loads_no_more_of_numba_than_kernels_use(tmp_path):
    code = "nbo.sum(x), nbo.unique(x[:9]); print('numba.np.linalg' in sys.modules)"
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path) == "False"
