"""Loads safetensors files: by one transfer for each into one allocation, or by mapping them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _header, _mapping, _shards, _transfers
from ._files import AnyPath
from ._memory import cuda_number
from ._shards import Shard
from ._transfers import Range

if TYPE_CHECKING:
    import torch

# What cudaMalloc gives, and so what GPU kernels may count on.
_ALIGNMENT = 256
# What the fast paths of GPU libraries need. A mapped tensor that lacks it is copied.
_LEAST_ALIGNMENT = 16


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


def _copy(shards: list[Shard], cuda: int | None) -> dict[str, torch.Tensor]:
    """The bytes of each tensor that has any, in one new allocation."""
    from ._tensors import Slicer

    ranges, size = _place(shards)
    with _transfers.new_memory(size, cuda) as memory:
        for shard in shards:
            own = sorted(ranges[e.name] for e in shard.entries if e.name in ranges)
            _transfers.read_tensors(shard.file, memory, own)
    slicer = Slicer(memory)
    return {name: slicer.tensor(offset, length) for name, (_, offset, length) in ranges.items()}


def _share(shard: Shard, cuda: int | None) -> dict[str, torch.Tensor]:
    """The bytes of each tensor that has any, in the file's own memory."""
    from ._tensors import Slicer

    # All programs must ask for the same placement, whichever tensors they choose.
    extents = [(shard.start + e.begin, e.end - e.begin) for e in shard.all_entries]
    mapping = _mapping.Mapping(shard.file, cuda, extents)
    if mapping.size < shard.file.size:
        raise _header.HeaderError(f"{shard.file.name}: it shrank while it was being read")
    _transfers.note("mapped")
    slicer, found = Slicer(mapping), {}
    for entry in shard.entries:
        if entry.end > entry.begin:
            offset = shard.start + entry.begin
            data = slicer.tensor(offset, entry.end - entry.begin)
            odd = (mapping.address + offset) % _LEAST_ALIGNMENT
            found[entry.name] = data.clone() if odd else data
    return found


def load_safetensors(
    path: AnyPath | Iterable[AnyPath],
    device: str | int | torch.device = "cpu",
    keys: str | Iterable[str] | None = None,
    *,
    share: bool = False,
) -> dict[str, torch.Tensor]:
    """The tensors of a file, a folder, an index.json or a list of files; or those in `keys`.

    They lie in one allocation, which is freed when the last one goes. With `share` they lie in the
    files' own device memory instead, and must never be written to. A file that cannot be shared is
    copied, with a NotSharedWarning.
    """
    _transfers.begin()
    cuda = cuda_number(device)
    with _shards.opening(path, keys) as shards:
        import torch

        from ._tensors import torch_form

        forms = {e.name: torch_form(e, shard.file.name) for shard in shards for e in shard.entries}
        target = torch.device("cpu" if cuda is None else f"cuda:{cuda}")
        data, reasons = {}, {}
        for shard in shards if share else []:
            try:
                data.update(_share(shard, cuda) if shard.entries else {})
            except _mapping.NotShared as refusal:
                reasons[shard.file] = str(refusal)
        unshared = [shard for shard in shards if not share or shard.file in reasons]
        # torch calls AMD's GPUs "cuda" too, but the library reaches only NVIDIA's.
        if unshared and cuda is not None and getattr(torch.version, "hip", None):
            data.update({name: flat.to(target) for name, flat in _copy(unshared, None).items()})
        elif unshared:
            data.update(_copy(unshared, cuda))
    for file, reason in reasons.items():
        _mapping.warn(file.name, reason)
        _transfers.note_not_shared(reason)
    return {
        name: data[name].view(dtype).view(shape)
        if name in data
        else torch.empty(shape, dtype=dtype, device=target)
        for name, (dtype, shape) in forms.items()
    }
