"""torch's dtypes for those of the format, and torch tensors over the library's memory."""

from __future__ import annotations

import ctypes

import torch

from ._dtypes import DTYPES
from ._header import Entry, HeaderError
from ._memory import CudaSpan, Region

# Those of the format's dtypes that this torch has.
TORCH_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, dtype.torch_name)
    for name, dtype in DTYPES.items()
    if dtype.torch_name and hasattr(torch, dtype.torch_name)
}


def torch_form(entry: Entry, filename: str) -> tuple[torch.dtype, list[int]]:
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


class Slicer:
    """Makes uint8 tensors that keep an allocation alive.

    Each has a storage of its own. Views of one storage would be refused by torch.save if their
    dtypes differed, and saving or copying one would take all the others along.
    """

    def __init__(self, memory: Region) -> None:
        self._memory = memory
        self.device = torch.device(memory.device)
        if memory.cuda is None:
            self._host = (ctypes.c_ubyte * memory.size).from_address(memory.address)
            setattr(self._host, "owner", memory)

    def tensor(self, start: int, length: int) -> torch.Tensor:
        """The length must not be 0."""
        if self._memory.cuda is None:
            return torch.frombuffer(self._host, dtype=torch.uint8, count=length, offset=start)
        return torch.as_tensor(CudaSpan(self._memory, start, length), device=self.device)
