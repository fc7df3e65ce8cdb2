"""Python functions to addresses of machine code. The one module that uses private Numba API."""

import copy
import os
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from numbaops._cpu import cache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels run on threads that Python doesn't know, so they neither allocate nor raise.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": False,
    "_nrt": False,
    "boundscheck": False,
    "no_cpython_wrapper": True,
}

_addresses: dict[Hashable, int] = {}

# A child forked while another thread compiles would wait for this lock forever.
if sys.platform != "win32":
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _Unassembled(JITCodeLibrary):
    """A helper's code. Each kernel optimises its own copy, so doing it here only takes time."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: None, *rest: Any) -> None:
        codegen = copy.copy(target.codegen())
        # Numba would store the function's environment in machine code, and there is none.
        codegen.set_env = lambda name, environment: None
        super().__init__(typing, target, _Unassembled(codegen, "helper"), *rest)


def helper(function: _Function) -> _Function:
    """Make `function` callable from kernels, which get a copy of it inlined."""
    options = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": _HelperCompiler}
    register_jitable(**_OPTIONS, **options)(function)
    return function


def address(build: Callable[..., Callable[..., Any]], signature: Any, *recipe: Hashable) -> int:
    """The C entry point of the function `build(*recipe)`, compiled on first use.

    The reprs in `recipe` go into the cache's key, so they must tell different code apart and be
    the same in every process. The code itself must come from `_core` and `_cpu`.
    """
    key = (build, recipe)
    if key not in _addresses:
        with global_compiler_lock:
            if key not in _addresses:
                _addresses[key] = _load(_object_file(build, signature, recipe))
    return _addresses[key]


def has_feature(name: str) -> bool:
    """Whether kernels are compiled for a processor with this LLVM feature."""
    return f"+{name}" in _target()[2].split(",")


def _target() -> tuple[str, str, str]:
    return cpu_target.target_context.codegen().magic_tuple()


def _object_file(build: Callable[..., Any], signature: Any, recipe: tuple[Hashable, ...]) -> bytes:
    """The entry point's name, a NUL, and the object code."""
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    key = repr((build.__module__, build.__qualname__, recipe, _target(), versions, settings))
    payload = cache.read(key)
    if payload is None:
        payload = _compile(build(*recipe), signature)
        cache.write(key, payload)
    return payload


def _compile(function: Callable[..., Any], signature: Any) -> bytes:
    # Users switch these to debug their own code. Ours can't be interpreted, and can't raise.
    switches = config.DISABLE_JIT, config.BOUNDSCHECK
    config.DISABLE_JIT, config.BOUNDSCHECK = 0, None
    try:
        (compiled,) = numba.njit(signature, nogil=True, **_OPTIONS)(function).overloads.values()
    finally:
        config.DISABLE_JIT, config.BOUNDSCHECK = switches
    name = compiled.fndesc.llvm_cfunc_wrapper_name
    compiled.library.get_pointer_to_function(name)
    return name.encode() + b"\0" + compiled.library._get_compiled_object()


def _load(payload: bytes) -> int:
    # An engine each: Numba numbers its symbols per process, so two cached kernels can share names.
    name, _, code = payload.partition(b"\0")
    machine = llvm.Target.from_triple(_target()[0]).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry: int = engine.get_function_address(name.decode())
    # Never freed: the workers may still be inside this code while the interpreter shuts down.
    engine.detach()
    return entry
