"""The import of numba-cuda, and the options with which it compiles kernels."""

import functools
import importlib
import importlib.util
import warnings
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

from numbaops._core import interrupts, recipe_names

try:
    with interrupts.deferred(), warnings.catch_warnings():
        # numba-cuda makes a timedelta without a unit, which NumPy 2.5 deprecates.
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"numba\.cuda")
        import numba
        from numba import config, cuda

    if not config.ENABLE_CUDASIM:
        # Numba has a deprecated target of its own, under the same name.
        _VERSION = importlib.import_module("numba_cuda").__version__
        importlib.import_module("cuda.core")
except Exception as error:
    if importlib.util.find_spec("numba_cuda") is None:
        raise ImportError(
            "GPU arrays need numba-cuda: install it with `pip install 'numbaops[cuda]'`"
        ) from error
    raise ImportError(
        f"numba-cuda is installed, but importing it raises {type(error).__name__}: {error}"
    ) from error

if not config.ENABLE_CUDASIM and not hasattr(np, "row_stack"):
    # The first compilation imports this module, which names a function that NumPy 2.5 removed.
    vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
    try:
        with interrupts.deferred():
            importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]

# A `@cuda.jit` function, and an array in a block's shared memory. numba-cuda exports no types.
Kernel: TypeAlias = Any
SharedArray: TypeAlias = Any
# A kernel's argument: int64s, in tuples that may be nested to any depth.
Words: TypeAlias = tuple[Any, ...]

# The threads of a full block.
BLOCK = 256
# The most shared memory that a block may declare.
SHARED_BYTES = 48 << 10
# A kernel whose threads hold more state than this would spill if two blocks shared the registers.
STATE_BYTES = 64


def factory(make: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Decorates the maker of a kernel. Each is made once, and has a `recipe` for the disk cache."""

    @functools.cache
    def made(*parts: Hashable) -> Kernel:
        kernel = make(*parts)
        kernel.recipe = recipe_names.Closure(make, parts)
        return kernel

    return made


def holding(kernel: Kernel, state_bytes: int) -> Kernel:
    """`kernel`, to be compiled for threads that each keep this much state."""
    kernel.resident_blocks = 1 if state_bytes > STATE_BYTES else 2
    return kernel


@interrupts.deferred()
def specialise(kernel: Kernel, nesting: tuple[Any, ...]) -> Any:
    """The code of a `@cuda.jit` kernel for the current device, and an int64 for each None."""
    # Left to aim for many blocks on a multiprocessor, the assembler spreads a step's loads out,
    # or spills, to save registers. Without link-time optimisation, the PTX is the code that runs.
    bounds = BLOCK, getattr(kernel, "resident_blocks", 2)
    own = cuda.jit(kernel.py_func, launch_bounds=bounds, lto=False, debug=False, opt=True)
    return own.compile(tuple(map(_type_of, nesting))).library


def machine_code(kernel: Kernel, nesting: tuple[Any, ...]) -> tuple[str, bytes]:
    """The entry point's name and the cubin of what `specialise` gives."""
    library = specialise(kernel, nesting)
    return library.get_cufunc().name, bytes(library.get_cubin().code)


def versions() -> tuple[Any, ...]:
    """The versions of Numba, numba-cuda, NVVM and nvJitLink. This raises if NVVM doesn't load."""
    from cuda.bindings import nvjitlink

    nvvm = tuple(cuda.cudadrv.nvvm.NVVM().get_version())
    # Without nvJitLink, the driver assembles the kernels, and its version is in the key already.
    linker = nvjitlink.version() if cuda.cudadrv.driver._have_nvjitlink() else None
    return numba.__version__, _VERSION, nvvm, linker


def _type_of(nesting: tuple[Any, ...] | None) -> Any:
    if nesting is None:
        return cuda.types.int64
    return cuda.types.BaseTuple.from_types([_type_of(item) for item in nesting])
