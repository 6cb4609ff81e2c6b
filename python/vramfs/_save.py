"""Saves tensors as a safetensors file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _files, _header, _transfers
from ._dtypes import DTYPES
from ._header import Entry

if TYPE_CHECKING:
    import torch


def _check(name: object, tensor: object) -> None:
    import torch

    if not isinstance(name, str):
        raise TypeError(f"a tensor's name must be a string, not {name!r}")
    if name == _header.METADATA:
        raise ValueError(f"the format reserves the name {name}")
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name!r} must be a torch.Tensor, not {type(tensor).__name__}")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise ValueError(f"tensor {name!r} is not dense")
    if tensor.is_meta:
        raise ValueError(f"tensor {name!r} is on the meta device, and has no data")


def _lay_out(tensors: Mapping[str, torch.Tensor]) -> dict[str, Entry]:
    """The widest elements come first, which aligns them all without the gaps that are forbidden."""
    from ._tensors import TORCH_DTYPES

    dtypes = {torch_dtype: dtype for dtype, torch_dtype in TORCH_DTYPES.items()}
    entries, end = {}, 0
    for name, tensor in sorted(tensors.items(), key=lambda item: -int(item[1].element_size())):
        if tensor.dtype not in dtypes:
            raise ValueError(f"tensor {name!r}: safetensors has no {tensor.dtype}")
        dtype, shape = dtypes[tensor.dtype], list(tensor.shape)
        if DTYPES[dtype].packed > 1:
            if not shape:
                raise ValueError(f"tensor {name!r}: safetensors has no scalar of {tensor.dtype}")
            shape[-1] *= DTYPES[dtype].packed
        begin, end = end, end + tensor.numel() * tensor.element_size()
        entries[name] = Entry(name, dtype, shape, begin, end)
    return entries


def save_safetensors(
    tensors: Mapping[str, torch.Tensor],
    path: _files.AnyPath,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes the tensors, from any devices. A failure leaves what was at `path` as it was."""
    from . import _staging

    _transfers.begin()
    if not isinstance(tensors, Mapping):
        raise TypeError(f"the tensors must be a mapping from names, not {type(tensors).__name__}")
    if metadata is not None and not _header.is_metadata(metadata):
        raise TypeError("the metadata must map strings to strings")
    for name, tensor in tensors.items():
        _check(name, tensor)
    entries = _lay_out(tensors)
    header = _header.encode((entries[name] for name in tensors), metadata)

    with _files.replacing(path) as file:
        with open(file.fd, "wb", closefd=False) as stream:
            stream.write(header)
        _staging.write(file, [(len(header) + e.begin, tensors[e.name]) for e in entries.values()])
        # On a disk the new name could outlast a crash that the bytes do not.
        if _transfers.last_transfer().path in ("copy", "none"):
            os.fsync(file.fd)
