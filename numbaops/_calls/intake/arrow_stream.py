"""Borrowing a column's strings through Arrow's C stream interface, which needs no library.

The structures are those of https://arrow.apache.org/docs/format/CStreamInterface.html.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_void_p

import numpy as np

from numbaops._core.arrow_strings import FIELDS, FIXED, LARGE_OFFSETS, OFFSETS, VIEWS, ArrowStrings
from numbaops._core.types import Argument

# By the format's code for text, and for bytes.
_LAYOUTS = {"u": OFFSETS, "U": LARGE_OFFSETS, "vu": VIEWS}
_LAYOUTS |= {"z": OFFSETS, "Z": LARGE_OFFSETS, "vz": VIEWS, "w": FIXED}

_Release = CFUNCTYPE(None, c_void_p)
_Getter = CFUNCTYPE(c_int, c_void_p, c_void_p)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Owned(ctypes.Structure):
    """A structure that the producer has filled, and whose memory it frees when we drop it."""

    def __del__(self, byref: Argument = byref) -> None:
        # The default outlives this module's globals when the interpreter exits.
        if self.release:
            self.release(byref(self))


class _Schema(_Owned):
    _fields_ = (
        ("format", c_char_p),
        *[(name, c_void_p) for name in ("name", "metadata")],
        *[(name, c_int64) for name in ("flags", "n_children")],
        *[(name, c_void_p) for name in ("children", "dictionary")],
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Array(_Owned):
    _fields_ = (
        *[(name, c_int64) for name in ("length", "null_count", "offset")],
        *[(name, c_int64) for name in ("n_buffers", "n_children")],
        ("buffers", POINTER(c_void_p)),
        *[(name, c_void_p) for name in ("children", "dictionary")],
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Stream(ctypes.Structure):
    """The start of a stream. Its capsule releases it, and its arrays may outlive it."""

    _fields_ = (
        ("get_schema", _Getter),
        ("get_next", _Getter),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
    )

    def fill(self, getter: Argument, out: _Owned) -> bool:
        """Have `getter` fill `out`. False means that the stream has ended."""
        if code := getter(byref(self), byref(out)):
            message = (self.get_last_error(byref(self)) or b"").decode(errors="replace")
            raise OSError(code, f"a column couldn't be read through Arrow's interface: {message}")
        return bool(out.release)


def strings_of(column: Argument) -> tuple[ArrowStrings, bool]:
    """The strings of a column of text or bytes, without a copy, and whether they are text."""
    capsule = column.__arrow_c_stream__()
    stream = _Stream.from_address(_pointer_in(capsule, b"arrow_array_stream"))
    stream.fill(stream.get_schema, schema := _Schema())
    code, _, width = schema.format.decode().partition(":")
    arrays, chunks, size = [], [], 0
    while stream.fill(stream.get_next, array := _Array()):
        if array.length:
            validity = (array.null_count and array.buffers[0]) or 0
            buffers = ctypes.addressof(array.buffers.contents)
            shift, size = array.offset - size, size + array.length
            chunks.append((size, shift, buffers, validity, _LAYOUTS[code], int(width or 0)))
            arrays.append(array)
    table = np.array(chunks, np.int64).reshape(-1, FIELDS)
    return ArrowStrings(size, table, arrays), code.lower().endswith("u")
