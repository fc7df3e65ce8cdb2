"""Reading the description of an array that `__dlpack__` exports."""

import ctypes
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._cuda.device.arrays import View, c_strides

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BFLOAT = 4
# The protocol forbids 0.
_DEFAULT_STREAM = 1
_READ_ONLY, _IS_COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# The prototypes are our own, since those of `ctypes.pythonapi` are shared by the whole process.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read(array: Any) -> tuple[View, bool]:
    """A view that is ready for the default stream, and whether writing to it changes `array`.

    The view's owner is the capsule. That keeps its name, so it frees the export when it dies.
    """
    try:
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
    except TypeError:
        # The protocol's way of saying that it predates versions.
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM)
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(pointer)
        if managed.major != 1:
            raise BufferError(f"DLPack {managed.major}.{managed.minor} is not supported")
        tensor, writable = managed.tensor, not managed.flags & (_READ_ONLY | _IS_COPIED)
    else:
        tensor, writable = _Tensor.from_address(pointer), False
    dtype = _dtype(tensor)
    shape = tuple(tensor.shape[k] for k in range(tensor.ndim))
    if tensor.strides:
        strides = tuple(tensor.strides[k] * dtype.itemsize for k in range(tensor.ndim))
    else:
        strides = c_strides(shape, dtype.itemsize)
    return View(tensor.data + tensor.byte_offset, shape, strides, dtype, capsule), writable


def _dtype(tensor: _Tensor) -> np.dtype:
    if (tensor.code, tensor.bits, tensor.lanes) == (_BFLOAT, 16, 1):
        return dtypes.bfloat16()
    code = f"{_KINDS.get(tensor.code)}{tensor.bits / 8:g}"
    if tensor.lanes != 1 or code not in {np.dtype(c).str[1:] for c in "?bhiqBHIQefdFD"}:
        raise TypeError(
            f"no GPU kernel takes DLPack's type {tensor.code} of {tensor.lanes} x {tensor.bits} "
            "bits: convert the array first"
        )
    return np.dtype(code)
