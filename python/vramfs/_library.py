"""Finds libvramfs, and declares the functions of its header to ctypes."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

SONAME = "libvramfs.so.0"


class LibraryError(OSError):
    """libvramfs cannot be loaded."""


class RawMatch(ctypes.Structure):
    _fields_ = [
        ("path", c_char_p),
        ("number", c_uint64),
        ("offset", c_uint64),
        ("line", c_void_p),
        ("length", c_size_t),
    ]


Found = ctypes.CFUNCTYPE(c_int, POINTER(RawMatch), c_void_p)
Hashed = ctypes.CFUNCTYPE(c_int, c_char_p, c_char_p, c_void_p)

# The result's type, then those of the arguments.
_SIGNATURES: dict[str, list[Any]] = {
    "vramfs_version": [c_char_p],
    "vramfs_error": [c_char_p],
    "vramfs_alloc_host": [c_int, c_size_t, POINTER(c_void_p)],
    "vramfs_wrap_host": [c_int, c_void_p, c_size_t, POINTER(c_void_p)],
    "vramfs_alloc_cuda": [c_int, c_int, c_size_t, POINTER(c_void_p)],
    "vramfs_memory_address": [c_void_p, c_void_p],
    "vramfs_memory_detach": [None, c_void_p],
    "vramfs_memory_free": [None, c_void_p],
    "vramfs_read": [c_int64, c_int, c_void_p, c_void_p, c_size_t],
    "vramfs_write": [c_int64, c_int, c_void_p, c_void_p, c_size_t],
    "vramfs_map_cuda": [c_int, c_int, c_int, c_void_p, c_size_t, c_uint, POINTER(c_void_p)],
    "vramfs_mapping_address": [c_void_p, c_void_p],
    "vramfs_mapping_size": [c_size_t, c_void_p],
    "vramfs_unmap": [None, c_void_p],
    "vramfs_last_path": [c_int],
    "vramfs_last_path_reason": [c_char_p],
    "vramfs_grep": [c_int64, c_char_p, c_uint, POINTER(c_char_p), c_size_t, Found, c_void_p],
    "vramfs_hash": [c_int64, c_char_p, c_uint, POINTER(c_char_p), c_size_t, Hashed, c_void_p],
}


def _locate() -> tuple[str, str]:
    """The library's name, and what to do if it does not load."""
    named = os.environ.get("VRAMFS_LIBRARY")
    if named:
        return named, "correct or unset VRAMFS_LIBRARY"
    bundled = Path(__file__).absolute().with_name(SONAME)
    if bundled.exists():
        return str(bundled), "install this package again"
    return SONAME, "install vramfs, or set VRAMFS_LIBRARY to the library's path"


@functools.cache
def library() -> ctypes.CDLL:
    name, remedy = _locate()
    try:
        loaded = ctypes.CDLL(name)
        for symbol, (result, *arguments) in _SIGNATURES.items():
            function = getattr(loaded, symbol)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise LibraryError(f"cannot load libvramfs ({error}): {remedy}") from None
    return loaded


def check(result: int, filename: str | None = None) -> int:
    """Returns a call's count, or raises its error."""
    if result < 0:
        raise OSError(-result, os.fsdecode(library().vramfs_error()), filename)
    return result


def library_version() -> str:
    """The version of the libvramfs in use."""
    return os.fsdecode(library().vramfs_version())
