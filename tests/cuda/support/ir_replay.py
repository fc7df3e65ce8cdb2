"""Running a kernel that numba-cuda has compiled, on the CPU.

The simulator runs a kernel's Python, so it misses the compiler's types and every instruction that
we emit. This takes the LLVM IR that goes to NVVM, and has the CPU run it with the same threads.
"""

import ctypes
import re

import greenlet
import numpy as np
from llvmlite import binding as llvm

from tests.cuda.simulated import threads

_TO_HOST = {
    r"target (datalayout|triple).*": "",
    r"llvm\.nvvm\.": "replay.",
    r'call float asm +"cvt\.f32\.f16[^"]*", "=f,h"': "call float @replay.half",
    r'@"__nv_(fabs|sqrt|exp|log|pow|floor|rint|atan2)(f?)"': r"@\1\2",
    r'call (\w+) @"__nv_[fd]mul_rn"\(\w+ ([^,]+), \w+ ([^)]+)\)': r"fmul \1 \2, \3",
    # A callback can't return a pair, and only the first of each is used.
    r'(?:call|declare) \{i32, i1\} @"replay': lambda found: found[0].replace("{i32, i1}", "{i32}"),
    r"extractvalue \{i32, i1\}": "extractvalue {i32}",
    r"\Z": "\ndeclare float @replay.half(i16 zeroext)\n",
}

_WORD = ctypes.c_uint32
_CALLBACKS = {
    # Numba reads all three dimensions, and our kernels use one.
    **{
        f"read.ptx.sreg.{name}.{k}": (int, _WORD) for name in ("tid", "ctaid", "ntid") for k in "yz"
    },
    "read.ptx.sreg.tid.x": (lambda: greenlet.getcurrent().threadIdx.x, _WORD),
    "read.ptx.sreg.ctaid.x": (lambda: greenlet.getcurrent().blockIdx.x, _WORD),
    "read.ptx.sreg.ntid.x": (lambda: greenlet.getcurrent().block.shape[0], _WORD),
    "barrier0": (lambda: threads.meet(None), None),
    "bar.warp.sync": (lambda: threads.meet(list), None),
    "shfl.sync.i32": (lambda *operands: threads.shuffle(*operands[2:]), *[_WORD] * 5),
    "vote.sync": (lambda *operands: threads.meet(threads.ballot, operands[2] & 1), *[_WORD] * 4),
    "half": (lambda bits: np.uint16(bits).view(np.float16), ctypes.c_float, ctypes.c_uint16),
}
_pointers = {name: ctypes.PYFUNCTYPE(*kinds)(f) for name, (f, *kinds) in _CALLBACKS.items()}


llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


class Kernel:
    """The machine code of a numba-cuda code library."""

    def __init__(self, library):
        modules = []
        for text in library.llvm_strs:
            for pattern, replacement in _TO_HOST.items():
                text = re.sub(pattern, replacement, text)
            modules.append(llvm.parse_assembly(text))
        for module in modules[1:]:
            modules[0].link_in(module)
        for function in modules[0].functions:
            if function.name.startswith("replay."):
                pointer = _pointers[function.name.removeprefix("replay.")]
                llvm.add_symbol(function.name, ctypes.cast(pointer, ctypes.c_void_p).value)
        machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
        self._engine = llvm.create_mcjit_compiler(modules[0], machine)
        self._address = self._engine.get_function_address(library._entry_name)

    def run(self, blocks, block_size, arguments):
        """Run each of `blocks`, given the int64s that the driver would get."""
        function = ctypes.PYFUNCTYPE(None, *[ctypes.c_int64] * len(arguments))(self._address)
        for block in blocks:
            threads.Block(function, None, (block_size, 1, 1), False).run((block, 0, 0), *arguments)
