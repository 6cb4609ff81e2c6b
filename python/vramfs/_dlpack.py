"""DLPack capsules, made by NumPy.

A consumer may call a capsule's deleter on any thread, while an exception is pending, or as the
interpreter ends. A ctypes callback loses that exception and may be gone by that end. NumPy's
deleter is C and copes with all three, so NumPy exports an array at the memory's address, which it
never reads, and the device is then corrected in the capsule.
"""

from __future__ import annotations

import ctypes

from ._memory import HostSpan, Region

_CPU, _CUDA = 1, 2

# Where the device is in a DLManagedTensor, and in a DLManagedTensorVersioned.
_POINTER = ctypes.sizeof(ctypes.c_void_p)
_DEVICE_OFFSETS = {b"dltensor": _POINTER, b"dltensor_versioned": 16 + 3 * _POINTER}

# Prototypes of our own: the attributes of ctypes.pythonapi are shared with every other module.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def device_of(memory: Region) -> tuple[int, int]:
    return (_CPU, 0) if memory.cuda is None else (_CUDA, memory.cuda)


def export(memory: Region, length: int, max_version: tuple[int, int] | None, copy: bool) -> object:
    try:
        import numpy
    except ImportError as error:
        raise BufferError("DLPack needs NumPy, which is not installed") from error
    version = tuple(int(part) for part in numpy.__version__.split(".")[:2])
    # Before 1.24, NumPy's deleter does not take the GIL.
    if version < (1, 24):
        raise BufferError(f"DLPack needs NumPy 1.24 or later, not {numpy.__version__}")

    array = numpy.asarray(HostSpan(memory, 0, length))
    if copy:
        if memory.cuda is not None:
            raise BufferError("GPU memory is exported without a copy: copy the result instead")
        array = array.copy()
    capsule = array.__dlpack__(max_version=max_version) if version >= (2, 1) else array.__dlpack__()
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name]
    device = (ctypes.c_int32 * 2).from_address(address)
    device[0], device[1] = device_of(memory)
    return capsule
