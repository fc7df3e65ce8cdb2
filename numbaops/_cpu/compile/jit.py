"""Recipes to addresses of machine code, which is compiled once and then read from the cache."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import llvmlite.binding as llvm

from numbaops._core import cache, interrupts
from numbaops._cpu.compile import pipeline, templates

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Build = Callable[..., Any]
_Maker = Callable[[Any, Any], tuple[str, bytes]]
_Recipe = tuple[Hashable, ...]

# For tests: complete templates without optimising them. Plans hold addresses, so whoever changes
# this must forget the plans.
drafting = False

_addresses: dict[Hashable, int] = {}
_spent = threading.local()

# A child forked while another thread compiles would wait for this lock forever.
if sys.platform != "win32":
    os.register_at_fork(
        before=pipeline.lock.acquire,
        after_in_parent=pipeline.lock.release,
        after_in_child=pipeline.lock.release,
    )


def helper(function: _Function) -> _Function:
    """Make `function` callable from kernels, which get a copy of it inlined."""
    pipeline.register_helper(function)
    return function


def address(build: _Build, signature: Any, *recipe: Hashable) -> int:
    """The C entry point of `build(*recipe)`, a function or completed template, made on first use.

    Equal recipes must give the same code. It is kept on disk if `names` can name the recipe.
    """
    key = (build, recipe, drafting)
    if key not in _addresses:
        start = time.perf_counter() - seconds_spent()
        # In this order, so that no child is forked with Ctrl-C held back.
        with pipeline.lock, interrupts.deferred():
            if key not in _addresses:
                draft = drafting and isinstance(build(*recipe), templates.Completed)
                make = _draft if draft else _object_code
                _addresses[key] = _load(*_stored(make, build, signature, recipe))
        _spent.seconds = time.perf_counter() - start
    return _addresses[key]


def seconds_spent() -> float:
    """How long this thread has waited for kernels to be compiled or loaded."""
    return getattr(_spent, "seconds", 0.0)


def has_feature(name: str) -> bool:
    """Whether kernels are compiled for a processor with this LLVM feature."""
    return f"+{name}" in pipeline.processor()[2].split(",")


def widens_halves() -> bool:
    """Whether the processor converts float16. Every 64-bit ARM does, whatever LLVM reports."""
    return pipeline.processor()[0].startswith(("aarch64", "arm64")) or has_feature("f16c")


def _stored(make: _Maker, build: _Build, signature: Any, recipe: _Recipe) -> tuple[str, bytes]:
    target = pipeline.processor()
    return cache.stored(target, (make, build, recipe), lambda: make(build(*recipe), signature))


def _object_code(kernel: Any, signature: Any) -> tuple[str, bytes]:
    if not isinstance(kernel, templates.Completed):
        entry, module = pipeline.module(kernel, signature)
        return entry, templates.whole(module, entry, pipeline.machine())
    entry, template = _template(kernel.build, signature, kernel.recipe)
    return entry, templates.complete(template, entry, kernel.steps, pipeline.machine())


def _draft(kernel: templates.Completed, signature: Any) -> tuple[str, bytes]:
    entry, template = _template(kernel.build, signature, kernel.recipe)
    return entry, templates.draft(template, entry, kernel.steps, pipeline.processor())


@functools.cache
def _template(build: _Build, signature: Any, recipe: _Recipe) -> tuple[str, bytes]:
    return _stored(_bitcode, build, signature, recipe)


def _bitcode(function: Callable[..., Any], signature: Any) -> tuple[str, bytes]:
    entry, module = pipeline.module(function, signature)
    return entry, templates.prepare(module, entry, pipeline.machine())


def _load(name: str, code: bytes) -> int:
    # An engine each: Numba numbers its symbols per process, so two cached kernels can share names.
    machine = llvm.Target.from_triple(pipeline.processor()[0]).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry: int = engine.get_function_address(name)
    # Never freed: the workers may still be inside this code while the interpreter shuts down.
    engine.detach()
    return entry
