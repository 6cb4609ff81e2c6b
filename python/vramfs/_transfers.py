"""Moves ranges between a file and memory, and remembers which way they went."""

from __future__ import annotations

import array
import itertools
import os
import threading
from collections.abc import Iterable
from typing import NamedTuple

from ._files import File
from ._library import check, library
from ._memory import Memory

# As enum vramfs_path numbers them, which is also from the fastest to the slowest.
_PATHS = "none", "device", "shared", "copy"


class Transfer(NamedTuple):
    """Which way the bytes went."""

    path: str = "none"  # or "device", "shared" or "copy"
    reason: str = ""  # why it was "copy"


class _Thread(threading.local):
    transfer = Transfer()


_thread = _Thread()


def last_transfer() -> Transfer:
    """The path of this thread's last read, load or save. If it took several, the slowest."""
    return _thread.transfer


def begin() -> None:
    _thread.transfer = Transfer()


def _note_path() -> None:
    path = library().vramfs_last_path()
    if path > _PATHS.index(_thread.transfer.path):
        _thread.transfer = Transfer(_PATHS[path], os.fsdecode(library().vramfs_last_path_reason()))


class Range(NamedTuple):
    file_offset: int
    memory_offset: int
    length: int


class Ranges:
    """An array of struct vramfs_range."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self._words = array.array("Q", itertools.chain.from_iterable(ranges))
        self.address = self._words.buffer_info()[0]
        self.count = len(self._words) // len(Range._fields)


def read(file: File, memory: Memory, ranges: Ranges) -> int:
    result = library().vramfs_read(file.fd, memory.handle, ranges.address, ranges.count)
    count = check(result, file.name)
    _note_path()
    return count


def write(file: File, memory: Memory, ranges: Ranges) -> None:
    check(library().vramfs_write(file.fd, memory.handle, ranges.address, ranges.count), file.name)
    _note_path()


def read_new(file: File, size: int, cuda: int | None, ranges: Ranges) -> tuple[Memory, int]:
    """New memory that no volume has registered, and how many bytes were read into it."""
    memory = Memory(size, cuda)
    try:
        count = read(file, memory, ranges)
    except BaseException:
        # The traceback would keep it for as long as the exception is handled.
        memory.free()
        raise
    memory.detach()
    return memory, count
