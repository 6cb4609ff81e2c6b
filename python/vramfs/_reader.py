"""Reads tensors and slices into torch's own memory, through one staging buffer for each file."""

from __future__ import annotations

import ctypes
import numbers
import os
import threading
import weakref
from typing import Any

import torch

from . import _pages, _staging, _strides, _transfers
from ._files import File
from ._header import Entry, Header
from ._memory import Memory
from ._strides import Axis
from ._tensors import Slicer, torch_form

# Less than saving takes, since a loader may keep all of a model's shards open.
BUFFER_BYTES = 64 << 20

# Elements are copied as integers of their width, since torch cannot copy every narrow float type.
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _gives_view(index: Any) -> bool:
    """False for torch's advanced indexes: lists, tensors and booleans."""
    return all(
        item is None
        or item is ...
        or (isinstance(item, (slice, numbers.Integral)) and not isinstance(item, bool))
        for item in (index if isinstance(index, tuple) else [index])
    )


def _axes(view: torch.Tensor, width: int) -> list[Axis]:
    if view.is_contiguous():
        return [Axis(view.numel(), width)]
    return [Axis(n, stride * width) for n, stride in zip(view.shape, view.stride()) if n > 1]


def _copy(target: torch.Tensor, source: torch.Tensor) -> None:
    """The target is contiguous. The copy has finished on return, so the buffer may be refilled."""
    if target.is_cuda:
        # torch may have handed out the target while work on this stream still uses its memory.
        # So only a copy on the same stream may fill it, and never the daemon.
        target.copy_(source)
        torch.cuda.current_stream(target.device).synchronize()
    elif source.is_contiguous():
        # copy_() would use OpenMP, which hangs in the child of a process that has used it.
        ctypes.memmove(target.data_ptr(), source.data_ptr(), source.numel() * source.element_size())
    else:
        target.copy_(source)


class Reader:
    """Safe from many threads. Its descriptor and buffer are released with it."""

    def __init__(self, file: File, header: Header, cuda: int | None) -> None:
        self._file = file._replace(fd=os.dup(file.fd))
        setattr(weakref.finalize(self, os.close, self._file.fd), "atexit", False)
        self._start = header.start
        self._cuda = cuda
        self._device = torch.device("cpu" if cuda is None else f"cuda:{cuda}")
        self._largest = max((entry.end - entry.begin for entry in header.entries), default=0)
        self._lock = threading.Lock()  # held while the buffer is made or used
        self._buffer: Memory | None = None
        _readers.add(self)

    def read(self, entry: Entry, index: Any) -> torch.Tensor:
        """That part of the tensor, in new memory."""
        if not _gives_view(index):
            return self.read(entry, ...)[index]
        dtype, shape = torch_form(entry, self._file.name)
        # A tensor with no data makes torch check the index, and work out the strides.
        view = torch.empty(shape, dtype=torch.uint8, device="meta")[index]
        tensor = torch.empty(view.shape, dtype=dtype, device=self._device)
        if tensor.numel():
            width = tensor.element_size()
            if self._cuda is None:
                _pages.prefer_huge(tensor.data_ptr(), tensor.numel() * width)
            offset = self._start + entry.begin + view.storage_offset() * width
            with self._lock:
                self._fill(tensor.view(_INTEGERS[width]).view(-1), offset, _axes(view, width))
        return tensor

    def _fill(self, flat: torch.Tensor, offset: int, axes: list[Axis]) -> None:
        if self._buffer is None:
            self._buffer = _staging.allocate(min(self._largest, BUFFER_BYTES), self._cuda)
        buffer, width, done = self._buffer, flat.element_size(), 0
        capacity = buffer.size - buffer.size % width
        window = Slicer(buffer).tensor(0, capacity).view(flat.dtype)
        for ranges, placed in _strides.pieces(offset, axes, width, capacity):
            _transfers.read_tensors(self._file, buffer, ranges)
            extents, strides = [a.extent for a in placed], [a.stride // width for a in placed]
            source = window.as_strided(extents, strides)
            _copy(flat[done : done + source.numel()].view(extents), source)
            done += source.numel()

    def leave_buffer_to_parent(self) -> None:
        """The buffer is shared memory, so a forked child must make its own."""
        if self._buffer is not None:
            # Freeing it would wait for any lock that one of the parent's threads held.
            self._buffer.free.detach()
        self._lock, self._buffer = threading.Lock(), None


_readers: weakref.WeakSet[Reader] = weakref.WeakSet()


def _after_fork() -> None:
    for reader in _readers:
        reader.leave_buffer_to_parent()


os.register_at_fork(after_in_child=_after_fork)
