"""Loads safetensors files with one allocation, and one transfer for each file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _header, _shards, _transfers
from ._files import AnyPath
from ._memory import cuda_number
from ._shards import Shard
from ._transfers import Range

if TYPE_CHECKING:
    import torch

# What cudaMalloc gives, and so what GPU kernels may count on.
_ALIGNMENT = 256


def _place(shards: list[Shard]) -> tuple[dict[str, Range], int]:
    """The range of each tensor that has bytes, and the size of the memory for them."""
    ranges, size = {}, 0
    for shard in shards:
        for entry in _header.in_file_order(shard.entries):
            if entry.end > entry.begin:
                size += -size % _ALIGNMENT
                ranges[entry.name] = Range(shard.start + entry.begin, size, entry.end - entry.begin)
                size += entry.end - entry.begin
    return ranges, size


def load_safetensors(
    path: AnyPath | Iterable[AnyPath],
    device: str | int | torch.device = "cpu",
    keys: str | Iterable[str] | None = None,
) -> dict[str, torch.Tensor]:
    """The tensors of a file, a folder, an index.json or a list of files; or those in `keys`.

    They lie in one allocation, which is freed when the last one goes.
    """
    _transfers.begin()
    cuda = cuda_number(device)
    with _shards.opening(path, keys) as shards:
        import torch

        from ._tensors import Slicer, torch_form

        forms = {e.name: torch_form(e, shard.file.name) for shard in shards for e in shard.entries}
        ranges, size = _place(shards)
        with _transfers.new_memory(size, cuda) as memory:
            for shard in shards:
                own = sorted(ranges[e.name] for e in shard.entries if e.name in ranges)
                _transfers.read_tensors(shard.file, memory, own)

    slicer = Slicer(memory)
    tensors = {}
    for name, (dtype, shape) in forms.items():
        if name in ranges:
            _, offset, length = ranges[name]
            tensors[name] = slicer.tensor(offset, length).view(dtype).view(shape)
        else:
            tensors[name] = torch.empty(shape, dtype=dtype, device=slicer.device)
    return tensors
