"""Moves ranges between a file and memory, and remembers which way they went."""

from __future__ import annotations

import array
import contextlib
import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ._files import File
from ._header import HeaderError
from ._library import check, library
from ._memory import Memory, PrivateMemory

_LIBRARY_PATHS = "none", "device", "shared", "copy"  # as enum vramfs_path numbers them
_FASTEST_FIRST = "none", "mapped", "device", "shared", "copy"


class Transfer(NamedTuple):
    """Which way the bytes went."""

    path: str = "none"  # or "mapped", "device", "shared" or "copy"
    reason: str = ""  # why it was "copy", or why it was not "mapped" although that was asked for


class _Thread(threading.local):
    transfer = Transfer()


_thread = _Thread()


def last_transfer() -> Transfer:
    """The path of this thread's last read, load or save. If it took several, the slowest."""
    return _thread.transfer


def begin() -> None:
    _thread.transfer = Transfer()


def note(path: str, reason: str = "") -> None:
    if _FASTEST_FIRST.index(path) > _FASTEST_FIRST.index(_thread.transfer.path):
        _thread.transfer = Transfer(path, reason)


def note_not_shared(reason: str) -> None:
    """Call this after the copy that was made instead."""
    _thread.transfer = _thread.transfer._replace(reason=reason)


def _note_path() -> None:
    reason = os.fsdecode(library().vramfs_last_path_reason())
    note(_LIBRARY_PATHS[library().vramfs_last_path()], reason)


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


def read_tensors(file: File, memory: Memory, ranges: Sequence[Range]) -> None:
    """Reads ranges that the file's header has promised."""
    if read(file, memory, Ranges(ranges)) != sum(part.length for part in ranges):
        raise HeaderError(f"{file.name}: it shrank while it was being read")


def write(file: File, memory: Memory, ranges: Ranges) -> None:
    check(library().vramfs_write(file.fd, memory.handle, ranges.address, ranges.count), file.name)
    _note_path()


@contextlib.contextmanager
def new_memory(size: int, cuda: int | None) -> Iterator[Memory]:
    """Memory for the block to fill. Afterwards no volume has it registered."""
    memory = PrivateMemory(size) if cuda is None else Memory(size, cuda)
    try:
        yield memory
    except BaseException:
        # The traceback would keep it for as long as the exception is handled.
        memory.free()
        raise
    memory.detach()
