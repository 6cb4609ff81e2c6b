"""Writes tensors through a buffer on their own device, since torch's memory cannot be exported."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import torch

from . import _transfers
from ._files import File
from ._memory import Memory
from ._tensors import Slicer
from ._transfers import Range, Ranges

# Sizes of the staging buffer. The host's is smaller because registering it pins every page.
CUDA_BYTES = 256 << 20
HOST_BYTES = 32 << 20


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.element_size() == 1:
        # torch cannot copy every narrow float type.
        tensor = tensor.view(torch.uint8)
    # A tensor of one element is contiguous with any stride, which view() would then refuse.
    return tensor.contiguous().as_strided((tensor.numel(),), (1,)).view(torch.uint8)


class _Stage:
    def __init__(self, file: File, memory: Memory) -> None:
        self._file = file
        self._memory = memory
        self._window = Slicer(memory).tensor(0, memory.size)
        self._ranges: list[Range] = []
        self._used = 0

    def add(self, file_offset: int, data: torch.Tensor) -> None:
        done, total = 0, data.numel()
        while done < total:
            length = min(total - done, self._memory.size - self._used)
            self._window[self._used : self._used + length].copy_(data[done : done + length])
            self._ranges.append(Range(file_offset + done, self._used, length))
            self._used += length
            done += length
            if self._used == self._memory.size:
                self.flush()

    def flush(self) -> None:
        if not self._ranges:
            return
        if self._memory.cuda is not None:
            torch.cuda.synchronize(self._memory.cuda)
        _transfers.write(self._file, self._memory, Ranges(self._ranges))
        self._ranges, self._used = [], 0


def allocate(total: int, cuda: int | None) -> Memory:
    """A staging buffer. It is on the host if the GPU is full, or is not NVIDIA's."""
    if cuda is not None:
        with contextlib.suppress(OSError):
            return Memory(min(total, CUDA_BYTES), cuda)
    return Memory(min(total, HOST_BYTES), None)


def _write_from(file: File, cuda: int | None, placed: list[tuple[int, torch.Tensor]]) -> None:
    total = sum(tensor.numel() * tensor.element_size() for _, tensor in placed)
    memory = allocate(total, cuda)
    try:
        stage = _Stage(file, memory)
        for file_offset, tensor in placed:
            stage.add(file_offset, _bytes_of(tensor))
        stage.flush()
    finally:
        # It is not freed here: a traceback may still hold a tensor over it.
        memory.detach()


def write(file: File, placed: Sequence[tuple[int, torch.Tensor]]) -> None:
    """Writes each tensor at its offset in the file."""
    by_device: dict[int | None, list[tuple[int, torch.Tensor]]] = {}
    for file_offset, tensor in placed:
        if tensor.numel():
            cuda = tensor.device.index if tensor.is_cuda else None
            by_device.setdefault(cuda, []).append((file_offset, tensor))
    for cuda, group in by_device.items():
        _write_from(file, cuda, group)
