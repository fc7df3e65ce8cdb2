"""Python functions through Numba's compiler. The one module that uses its private API."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from numba.core import target_extension
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import register_jitable

lock = global_compiler_lock

# Kernels run on threads that Python doesn't know, so they neither allocate nor raise.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": False,
    "_nrt": False,
    "boundscheck": False,
    "no_cpython_wrapper": True,
}


class _Target(target_extension.CPU):
    """The CPU, except that `NUMBA_DISABLE_JIT` doesn't apply: kernels can't be interpreted.

    Numba compiles whatever a function calls with the decorator of that function's target.
    """


class _Compiler(Compiler):
    def __init__(self, typing: Any, context: Any, *rest: Any) -> None:
        super().__init__(typing, context.subtarget(target=_Target), *rest)


def _decorator(pipeline_class: type = _Compiler, **options: Any) -> Callable[..., Any]:
    options["nopython"] = True
    return functools.partial(CPUDispatcher, targetoptions=options, pipeline_class=pipeline_class)


target_extension.jit_registry[_Target] = _decorator
target_extension.dispatcher_registry[_Target] = CPUDispatcher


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


class _LinkOnlyCompiler(_Compiler):
    def __init__(self, typing: Any, context: Any, library: None, *rest: Any) -> None:
        codegen = copy.copy(context.codegen())
        # Numba would store the function's environment in machine code, and there is none.
        codegen.set_env = lambda name, environment: None
        super().__init__(typing, context, _Unassembled(codegen, "helper"), *rest)


def register_helper(function: Callable[..., Any]) -> None:
    """Have Numba inline `function` wherever compiled code calls it."""
    options = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": _LinkOnlyCompiler}
    register_jitable(**_OPTIONS, **options)(function)


def processor() -> tuple[str, str, str]:
    """The triple, the name and the features of what Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def machine() -> Any:
    """LLVM's code generator for `processor`."""
    return cpu_target.target_context.codegen()._tm


def object_code(function: Callable[..., Any], signature: Any) -> tuple[str, bytes]:
    """The name of a function's C entry point, and its optimised machine code."""
    entry, library = _compile(function, signature, _Compiler)
    library.get_pointer_to_function(entry)
    return entry, library._get_compiled_object()


def assembly(function: Callable[..., Any], signature: Any) -> tuple[str, str]:
    """The name of a function's C entry point, and its LLVM code as Numba writes it."""
    entry, library = _compile(function, signature, _LinkOnlyCompiler)
    library._ensure_finalized()
    return entry, library.get_llvm_str()


def _compile(function: Callable[..., Any], signature: Any, compiler: type) -> tuple[str, Any]:
    dispatcher = _decorator(compiler, nogil=True, **_OPTIONS)(function)
    dispatcher.compile(signature)
    (compiled,) = dispatcher.overloads.values()
    return compiled.fndesc.llvm_cfunc_wrapper_name, compiled.library
