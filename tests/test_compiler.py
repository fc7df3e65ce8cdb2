"""Compiling: beside Ctrl-C, users' settings of Numba, and its private API."""

import ast
import ctypes
import inspect
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.registry import cpu_target
from numba.types import int64

import numbaops as nbo
from numbaops._core import interrupts
from numbaops._cpu.compile import jit, names, pipeline, templates
from numbaops._cpu.compile.intrinsics import WORD
from numbaops.autograd import grad
from tests.conftest import drafts
from tests.processes import INTERRUPTING, linux, run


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


def test_numba_has_every_method_that_we_override():
    ours = [
        (kind, name, method)
        for kind in vars(pipeline).values()
        if inspect.isclass(kind) and kind.__module__ == pipeline.__name__
        for name, method in vars(kind).items()
        if inspect.isfunction(method) and name != "__init__"
    ]
    assert ours
    for kind, name, method in ours:
        inherited = getattr(kind.__base__, name)
        assert inherited.__code__.co_argcount == method.__code__.co_argcount, name


def test_numba_has_every_attribute_that_we_set():
    codegen = cpu_target.target_context.codegen()
    owners = {"set_env": codegen, "_finalized": codegen.create_library("any")}
    nodes = ast.walk(ast.parse(inspect.getsource(pipeline)))
    stored = {n.attr for n in nodes if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store}
    # The one exception is llvmlite's, and public.
    for name in stored - {"data_layout"}:
        assert hasattr(owners[name], name), name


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
    assert [function(jit.address(b, int64(int64)))(4) for b in (plain, completed)] == [3, 6]


def everyday_calls():
    x = np.random.default_rng(0).random((30, 40))
    folds = nbo.nanvar(x, axis=0), nbo.argmax(x), nbo.cumsum(x), nbo.sum(x, where=x > 0.5)
    others = nbo.isnan(x), nbo.ones_like(x), grad(nbo.nanmean)(x), nbo.unique(x)
    return [result.tobytes() for result in (*folds, *others)]


def test_drafts_give_the_same_bits_and_never_stand_in_for_optimised_kernels(monkeypatch):
    makers, stored = [], jit._stored

    def recorded(make, build, signature, recipe):
        makers.append((make, names.name_of((build, recipe))))
        return stored(make, build, signature, recipe)

    monkeypatch.setattr(jit, "_addresses", {})
    monkeypatch.setattr(jit, "_stored", recorded)
    with drafts():
        drafted = everyday_calls()
    assert everyday_calls() == drafted
    quick, full = ({n for m, n in makers if m is make} for make in (jit._draft, jit._object_code))
    assert quick
    assert quick <= full


def test_drafts_have_their_own_files(tmp_path):
    code = """
        from numbaops._core import plans
        from numbaops._cpu.compile import jit
        for jit.drafting in (False, True):
            plans.forget()
            nbo.isnan(x)
            print(len(os.listdir(os.environ["NUMBAOPS_CACHE_DIR"])))
    """
    assert run(code, NUMBAOPS_CACHE_DIR=tmp_path).split() == ["4", "5"]
