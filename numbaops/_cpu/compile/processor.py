"""The processor that CPU kernels are compiled for."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding as llvm


class Processor(NamedTuple):
    """In LLVM's notation."""

    triple: str
    name: str
    features: str


@functools.cache
def current() -> Processor:
    """This machine's, or the one that Numba's environment variables name."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    default = "" if name.lower() == "generic" and "NUMBA_CPU_NAME" in os.environ else _features()
    return Processor(llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", default))


def _features() -> str:
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:
        # LLVM can't detect them on some ARM systems.
        return ""
    if os.environ.get("NUMBA_ENABLE_AVX") == "0":
        features.update({name: False for name in features if name.startswith("avx")})
    return str(features.flatten())


def has_feature(name: str) -> bool:
    """Whether the processor has this LLVM feature."""
    return f"+{name}" in current().features.split(",")


def widens_halves() -> bool:
    """Whether the processor converts float16. Every 64-bit ARM does, whatever LLVM reports."""
    return current().triple.startswith(("aarch64", "arm64")) or has_feature("f16c")


def code_generator(level: int) -> llvm.TargetMachine:
    """A new code generator for the processor, at an optimisation level from 0 to 3."""
    triple, name, features = current()
    relocation = "static" if triple.startswith("x86") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(
        name, features, level, relocation, "jitdefault", jit=True
    )
