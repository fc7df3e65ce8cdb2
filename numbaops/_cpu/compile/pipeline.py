"""What the package asks of Numba's compiler. Only this and what it imports use private API."""

import copy
from collections.abc import Callable
from typing import Any

from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from numbaops._cpu.compile.translation import Unassembled, translate

lock = global_compiler_lock


class _LinkOnlyCompiler(Compiler):
    def __init__(self, typing: Any, context: Any, library: None, *rest: Any) -> None:
        codegen = copy.copy(context.codegen())
        # Numba would store the function's environment in machine code, and there is none.
        codegen.set_env = lambda name, environment: None
        super().__init__(typing, context, Unassembled(codegen, "helper"), *rest)


# How a helper is compiled for a user's own `@njit` function, whose options it mustn't inherit.
_register = register_jitable(
    error_model="numpy",
    fastmath=False,
    _nrt=False,
    boundscheck=False,
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    pipeline_class=_LinkOnlyCompiler,
)


def register_helper(function: Callable[..., Any]) -> None:
    """Have Numba inline `function` wherever compiled code calls it."""
    _register(function)


def processor() -> tuple[str, str, str]:
    """The triple, the name and the features of what Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def machine() -> Any:
    """LLVM's code generator for `processor`."""
    return cpu_target.target_context.codegen()._tm


def module(function: Callable[..., Any], signature: Any) -> tuple[str, Any]:
    """The name of a function's C entry point, and its LLVM module as Numba writes it."""
    description, library = translate(function, signature.args, signature.return_type)
    return description.mangled_name, library._final_module
