"""From a kernel's recipe to the address of its machine code.

A kernel that isn't in the disk cache is asked of the background compiler. Meanwhile the caller gets
a draft, or `NotCompiled` if it has said that it can do without. If there is no background compiler,
the kernel is compiled here, and the caller waits.
"""

import contextlib
import ctypes
import functools
import threading
import time
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from numbaops._core import cache, interrupts, recipe_names
from numbaops._core.cache import Code
from numbaops._cpu.compile import background, processor, templates
from numbaops._cpu.compile.inlined_functions import helper
from numbaops._cpu.compile.typesystem import Signature, Unsupported

__all__ = ["NotCompiled", "address", "helper"]

# For tests: use only drafts. Plans hold addresses, so whoever changes this must forget the plans.
drafting = False
# Set by a caller that has another way to its result, and so wants `NotCompiled` and not a draft.
has_alternative = ContextVar("numbaops.has_alternative", default=False)

# A draft's stack frame can take 100 KB, where that of an optimised kernel takes under 16.
_DRAFT_STACK_BYTES = 512 << 10
# Zero for the system's default. `threading.stack_size()` would reset the size as it reads it.
_thread_stack_bytes = ctypes.PYFUNCTYPE(ctypes.c_size_t)(
    ("PyThread_get_stacksize", ctypes.pythonapi)
)

_addresses: dict[Hashable, int] = {}
_spent = threading.local()


class NotCompiled(Exception):
    """Tells a caller that `has_alternative` that a kernel is still being compiled."""


class _Kernel(NamedTuple):
    """`build(*recipe)` is a function with this signature, or a completed template of one."""

    build: Callable[..., Any]
    signature: Signature
    recipe: tuple[Hashable, ...]


def address(build: Callable[..., Any], signature: Signature, *recipe: Hashable) -> int:
    """The C entry point of `build(*recipe)`, a function or completed template, made on first use.

    Equal recipes must give the same code. It is kept on disk if `names` can name the recipe.
    """
    key = (build, recipe, drafting)
    if key not in _addresses:
        start = time.perf_counter() - seconds_spent()
        try:
            kernel = _Kernel(build, signature, recipe)
            _addresses.setdefault(key, _load(*_draft(kernel))[0] if drafting else _obtain(kernel))
        finally:
            _spent.seconds = time.perf_counter() - start
    return _addresses[key]


def seconds_spent() -> float:
    """How long this thread has waited for kernels to be compiled or loaded."""
    return getattr(_spent, "seconds", 0.0)


def _obtain(kernel: _Kernel) -> int:
    try:
        file = cache.locate(processor.current(), (_compile, kernel.build, kernel.recipe))
    except recipe_names.Nameless:
        return _load(*_optimised(kernel))[0]
    if code := cache.fetch(file):
        return _load(*code)[0]
    if background.request(file, _optimised, kernel):
        if has_alternative.get():
            raise NotCompiled
        # Drafts know less of Python than Numba does, and need the package's source files.
        with contextlib.suppress(Unsupported):
            if not 0 < _thread_stack_bytes() < _DRAFT_STACK_BYTES:
                entry, slot = _load(*_draft(kernel))
                background.when_done(file, functools.partial(_replace, kernel, slot))
                background.watch_use(file, slot + ctypes.sizeof(ctypes.c_int64))
                return entry
    return _load(*_optimised(kernel))[0]


def _replace(kernel: _Kernel, slot: int, code: Code | None) -> None:
    """Have a draft pass its calls on, from its next one. Without `code`, that is compiled here."""
    ctypes.c_int64.from_address(slot).value = _load(*(code or _optimised(kernel)))[0]


@functools.cache
def _stored(make: Callable[[_Kernel], Code], kernel: _Kernel) -> Code:
    """Call it under a lock, so that of several threads that need a kernel only one compiles it."""
    name = make, kernel.build, kernel.recipe
    return cache.stored(processor.current(), name, functools.partial(make, kernel))


def _draft(kernel: _Kernel) -> Code:
    with background.lock:
        return _stored(_compile_draft, kernel)


def _optimised(kernel: _Kernel) -> Code:
    with interrupts.deferred():
        from numbaops._cpu.compile.numba import pipeline

    # In this order, so that no child is forked with Ctrl-C held back.
    with pipeline.lock, background.lock, interrupts.deferred():
        return _stored(_compile, kernel)


def _compile_draft(kernel: _Kernel) -> Code:
    from numbaops._cpu.compile.draft import assembly

    return assembly.object_code(kernel.build(*kernel.recipe), kernel.signature)


def _compile(kernel: _Kernel) -> Code:
    source = kernel.build(*kernel.recipe)
    if not isinstance(source, templates.Completed):
        return templates.whole(*_translate(source, kernel.signature))
    driver = kernel._replace(build=source.build, recipe=source.recipe)
    return templates.complete(*_stored(_compile_template, driver), source.steps)


def _compile_template(driver: _Kernel) -> Code:
    return templates.prepare(*_translate(driver.build(*driver.recipe), driver.signature))


def _translate(function: Callable[..., Any], signature: Signature) -> tuple[str, llvm.ModuleRef]:
    from numbaops._cpu.compile.numba import pipeline

    return pipeline.module(function, signature)


def _load(name: str, code: bytes) -> tuple[int, int]:
    """The address of the entry point and, in a draft, that of the slot for its replacement's."""
    with background.lock:
        # An engine each, since two kernels can have symbols of the same name.
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), processor.code_generator(0))
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        # Never freed: the workers may still be inside this code while the interpreter shuts down.
        addresses = (
            engine.get_function_address(name),
            engine.get_global_value_address(templates.SLOT),
        )
        engine.detach()
        return addresses
