"""Private host memory in huge pages. Filling small pages would cost a fault for each 4 KiB."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os

_HUGE_PAGE = 2 << 20
_MADV_HUGEPAGE = 14  # not every build of Python has it in the mmap module

_madvise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
    ("madvise", ctypes.CDLL(None))
)


def prefer_huge(address: int, size: int) -> None:
    """Covers only the huge pages that lie wholly in the range. The kernel is free to refuse."""
    start, end = address + -address % _HUGE_PAGE, (address + size) // _HUGE_PAGE * _HUGE_PAGE
    if start < end:
        _madvise(start, end - start, _MADV_HUGEPAGE)


def map_private(size: int) -> tuple[mmap.mmap, int]:
    """A new mapping, and the address of `size` zero bytes in it."""
    refusal = f"cannot allocate {size} bytes of host memory"
    # A kernel that overcommits would map any size, and call the OOM killer as it is filled.
    total = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    if size >= total:
        raise OSError(errno.ENOMEM, f"{refusal}: the machine has {total}")
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE else mmap.PAGESIZE
    try:
        mapping = mmap.mmap(-1, size + alignment - mmap.PAGESIZE, mmap.MAP_PRIVATE)
    except OSError as error:
        raise OSError(error.errno, f"{refusal}: {error.strerror}") from None
    address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    address += -address % alignment
    prefer_huge(address, size)
    return mapping, address
