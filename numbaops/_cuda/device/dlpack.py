"""Reading the description of an array that `__dlpack__` exports."""

import ctypes
import weakref

import numpy as np

from numbaops._core import dtypes
from numbaops._core.types import AnyArray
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


class _Unversioned(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("manager", ctypes.c_void_p), ("deleter", ctypes.c_void_p))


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
_rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
_Deleter = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
# A capsule keeps only a pointer to its name, so these must outlive it.
_USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}


def read(array: AnyArray) -> tuple[View, bool]:
    """A view that is ready for the default stream, and whether writing to it changes `array`.

    As the protocol requires, this marks the capsule as used, and calls the export's deleter once
    the view's owner is dropped. After an error the capsule is still unused, and frees the export.
    """
    try:
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
    except TypeError:
        # The protocol's way of saying that it predates versions.
        capsule = array.__dlpack__(stream=_DEFAULT_STREAM)
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name not in _USED:
        raise BufferError(f"__dlpack__ must give an unused DLPack capsule, not one named {name!r}")
    managed: _Versioned | _Unversioned
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(pointer)
        if managed.major != 1:
            raise BufferError(f"DLPack {managed.major}.{managed.minor} is not supported")
        writable = not managed.flags & (_READ_ONLY | _IS_COPIED)
    else:
        managed, writable = _Unversioned.from_address(pointer), False
    tensor, dtype = managed.tensor, _dtype(managed.tensor)
    shape = tuple(tensor.shape[k] for k in range(tensor.ndim))
    if tensor.strides:
        strides = tuple(tensor.strides[k] * dtype.itemsize for k in range(tensor.ndim))
    else:
        strides = c_strides(shape, dtype.itemsize)
    _rename_capsule(capsule, _USED[name])
    if managed.deleter:
        # At exit, a kernel may still be reading the memory.
        weakref.finalize(managed, _Deleter(managed.deleter), pointer).atexit = False
    return View(tensor.data + tensor.byte_offset, shape, strides, dtype, managed), writable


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
