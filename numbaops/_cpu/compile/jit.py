"""Python functions to addresses of machine code. The one module that uses private Numba API."""

import copy
import functools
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

from numbaops._cpu.compile import cache, templates

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Build = Callable[..., Any]
_Maker = Callable[[Any, Any], tuple[str, bytes]]
_Recipe = tuple[Hashable, ...]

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
    """A helper's or a template's code. Each kernel optimises its own copy, and alone is run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _LinkOnlyCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: None, *rest: Any) -> None:
        codegen = copy.copy(target.codegen())
        # Numba would store the function's environment in machine code, and there is none.
        codegen.set_env = lambda name, environment: None
        super().__init__(typing, target, _Unassembled(codegen, "helper"), *rest)


def helper(function: _Function) -> _Function:
    """Make `function` callable from kernels, which get a copy of it inlined."""
    options = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": _LinkOnlyCompiler}
    register_jitable(**_OPTIONS, **options)(function)
    return function


def address(build: _Build, signature: Any, *recipe: Hashable) -> int:
    """The C entry point of `build(*recipe)`, a function or completed template, made on first use.

    The reprs in `recipe` go into the cache's key, so they must tell different code apart and be
    the same in every process. The code itself must come from `_core` and `_cpu`.
    """
    key = (build, recipe)
    if key not in _addresses:
        with global_compiler_lock:
            if key not in _addresses:
                _addresses[key] = _load(*_stored(_object_code, build, signature, recipe))
    return _addresses[key]


def has_feature(name: str) -> bool:
    """Whether kernels are compiled for a processor with this LLVM feature."""
    return f"+{name}" in _target()[2].split(",")


def _codegen() -> Any:
    return cpu_target.target_context.codegen()


def _target() -> tuple[str, str, str]:
    return _codegen().magic_tuple()


def _stored(make: _Maker, build: _Build, signature: Any, recipe: _Recipe) -> tuple[str, bytes]:
    """The entry point's name and the code that `make` gives for `build(*recipe)`, cached."""
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    key = repr((build.__module__, build.__qualname__, recipe, _target(), versions, settings))
    payload = cache.read(key)
    if payload is None:
        entry, code = make(build(*recipe), signature)
        payload = entry.encode() + b"\0" + code
        cache.write(key, payload)
    name, _, code = payload.partition(b"\0")
    return name.decode(), code


def _object_code(kernel: Any, signature: Any) -> tuple[str, bytes]:
    if isinstance(kernel, templates.Completed):
        entry, template = _template(kernel.build, signature, kernel.recipe)
        return entry, templates.complete(template, entry, kernel.steps, _codegen()._tm)
    entry, library = _compile(kernel, signature)
    library.get_pointer_to_function(entry)
    return entry, library._get_compiled_object()


@functools.cache
def _template(build: _Build, signature: Any, recipe: _Recipe) -> tuple[str, bytes]:
    return _stored(_bitcode, build, signature, recipe)


def _bitcode(function: Callable[..., Any], signature: Any) -> tuple[str, bytes]:
    entry, library = _compile(function, signature, pipeline_class=_LinkOnlyCompiler)
    library._ensure_finalized()
    return entry, templates.prepare(library.get_llvm_str(), entry, _codegen()._tm)


def _compile(function: Callable[..., Any], signature: Any, **more: Any) -> tuple[str, Any]:
    # Users switch these to debug their own code. Ours can't be interpreted, and can't raise.
    switches = config.DISABLE_JIT, config.BOUNDSCHECK
    config.DISABLE_JIT, config.BOUNDSCHECK = 0, None
    try:
        dispatcher = numba.njit(signature, nogil=True, **_OPTIONS, **more)(function)
    finally:
        config.DISABLE_JIT, config.BOUNDSCHECK = switches
    (compiled,) = dispatcher.overloads.values()
    return compiled.fndesc.llvm_cfunc_wrapper_name, compiled.library


def _load(name: str, code: bytes) -> int:
    # An engine each: Numba numbers its symbols per process, so two cached kernels can share names.
    machine = llvm.Target.from_triple(_target()[0]).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry: int = engine.get_function_address(name)
    # Never freed: the workers may still be inside this code while the interpreter shuts down.
    engine.detach()
    return entry
