"""Loads a safetensors file with one allocation and one transfer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _files, _header, _transfers
from ._dtypes import DTYPES
from ._header import Entry, HeaderError
from ._memory import cuda_number
from ._transfers import Range, Ranges

if TYPE_CHECKING:
    import torch

# What cudaMalloc gives, and so what GPU kernels may count on.
_ALIGNMENT = 256


def _torch_form(entry: Entry, filename: str) -> tuple[torch.dtype, list[int]]:
    import torch

    from ._tensors import TORCH_DTYPES

    if entry.dtype not in TORCH_DTYPES:
        raise HeaderError(
            f"{filename}: tensor {entry.name!r}: torch {torch.__version__} has no {entry.dtype}"
        )
    shape, packed = entry.shape, DTYPES[entry.dtype].packed
    if packed > 1:
        if shape[-1] % packed:
            raise HeaderError(
                f"{filename}: tensor {entry.name!r}: torch needs the last extent of "
                f"{entry.dtype} to be a multiple of {packed}, not {shape[-1]}"
            )
        shape = [*shape[:-1], shape[-1] // packed]
    return TORCH_DTYPES[entry.dtype], shape


def _place(entries: list[Entry], start: int) -> tuple[dict[str, Range], int]:
    """The range of each tensor that has bytes, and the size of the memory for them."""
    ranges, size = {}, 0
    for entry in _header.in_file_order(entries):
        if entry.end > entry.begin:
            size += -size % _ALIGNMENT
            ranges[entry.name] = Range(start + entry.begin, size, entry.end - entry.begin)
            size += entry.end - entry.begin
    return ranges, size


def load_safetensors(
    path: _files.AnyPath, device: str | torch.device = "cpu"
) -> dict[str, torch.Tensor]:
    """The file's tensors. They lie in one allocation, which is freed when the last one goes."""
    _transfers.begin()
    cuda = cuda_number(device)
    with _files.reading(path) as file:
        entries, start = _header.read(file)
        forms = {entry.name: _torch_form(entry, file.name) for entry in entries}
        ranges, size = _place(entries, start)
        memory, count = _transfers.read_new(file, size, cuda, Ranges(ranges.values()))
    if count != file.size - start:
        memory.free()
        raise HeaderError(f"{file.name}: it shrank while it was being read")

    import torch

    from ._tensors import Slicer

    slicer = Slicer(memory)
    tensors = {}
    for name, (dtype, shape) in forms.items():
        if name in ranges:
            _, offset, length = ranges[name]
            tensors[name] = slicer.tensor(offset, length).view(dtype).view(shape)
        else:
            tensors[name] = torch.empty(shape, dtype=dtype, device=slicer.device)
    return tensors
