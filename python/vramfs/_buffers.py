"""read() and map(), and the buffers that they return."""

from __future__ import annotations

import ctypes
import operator
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from . import _dlpack, _files, _mapping, _transfers
from ._files import File
from ._memory import CudaSpan, Region, cuda_number
from ._transfers import Range, Ranges

if TYPE_CHECKING:
    import torch


class Buffer:
    """Bytes of a file. To array libraries it is one dimension of uint8, which they share."""

    nbytes: int
    device: str  # "cpu" or "cuda:N"
    path: str  # as in Transfer
    reason: str
    _memory: Region

    def __len__(self) -> int:
        return self.nbytes

    def __repr__(self) -> str:
        return f"<vramfs.Buffer of {self.nbytes} bytes on {self.device}, path {self.path}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a vramfs.Buffer cannot be pickled or copied: make an array of it first")

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.device_of(self._memory)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The bytes have already arrived, so no stream has to wait."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the buffer is on {self.device}, and is exported only there")
        return _dlpack.export(self._memory, self.nbytes, max_version, bool(copy))


class CudaBuffer(Buffer):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return CudaSpan(self._memory, 0, self.nbytes).__cuda_array_interface__


class _Byte(ctypes.Union):
    """Its buffer format is "B". That of c_ubyte is "<B", which a memoryview cannot index."""

    _fields_ = [("value", ctypes.c_ubyte)]


class HostBuffer(Buffer, ctypes.Array[_Byte]):
    """A ctypes array, since before Python 3.12 only a C base class gives the buffer protocol."""

    _type_ = _Byte
    _length_ = 0

    def __getitem__(self, index: Any) -> Any:
        return memoryview(self)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        memoryview(self)[index] = value


def _wrap(memory: Region, length: int) -> Buffer:
    buffer: Buffer
    if memory.cuda is None:
        # Python 3.9 gives an empty array no item size, and NumPy then goes by its element type.
        element = _Byte if length else ctypes.c_ubyte
        sized: Any = type("HostBuffer", (HostBuffer,), {"_type_": element, "_length_": length})
        buffer = sized.from_address(memory.address)
    else:
        buffer = CudaBuffer()
    buffer._memory, buffer.nbytes, buffer.device = memory, length, memory.device
    buffer.path, buffer.reason = _transfers.last_transfer()
    return buffer


def _count(name: str, value: int) -> int:
    if operator.index(value) < 0:
        raise ValueError(f"the {name} must be 0 or more, not {value}")
    return operator.index(value)


def _bounds(file: File, offset: int, length: int | None) -> tuple[int, int]:
    """The start and the size of that part of the file, cut at its end."""
    start = min(_count("offset", offset), file.size)
    rest = file.size - start
    return start, rest if length is None else min(rest, _count("length", length))


def _copy(file: File, cuda: int | None, start: int, size: int) -> tuple[Region, int]:
    with _transfers.new_memory(size, cuda) as memory:
        return memory, _transfers.read(file, memory, Ranges([Range(start, 0, size)]))


@overload
def read(
    path: _files.AnyPath, device: Literal["cpu"] = ..., offset: int = ..., length: int | None = ...
) -> HostBuffer:
    """Host memory."""


@overload
def read(
    path: _files.AnyPath,
    device: str | int | torch.device,
    offset: int = ...,
    length: int | None = ...,
) -> Buffer:
    """Host or GPU memory."""


def read(
    path: _files.AnyPath,
    device: str | int | torch.device = "cpu",
    offset: int = 0,
    length: int | None = None,
) -> Buffer:
    """Reads a file, or at most `length` bytes from `offset`, into new memory on that device."""
    _transfers.begin()
    cuda = cuda_number(device)
    with _files.reading(path) as file:
        return _wrap(*_copy(file, cuda, *_bounds(file, offset, length)))


def map(
    path: _files.AnyPath,
    device: str | int | torch.device = "cuda",
    offset: int = 0,
    length: int | None = None,
) -> Buffer:
    """Like read(), but gives the file's own device memory, which must never be written to.

    If that cannot be shared, this makes a copy and gives a NotSharedWarning.
    """
    _transfers.begin()
    cuda = cuda_number(device)
    with _files.reading(path) as file:
        start, size = _bounds(file, offset, length)
        if not size:
            return _wrap(*_copy(file, cuda, start, size))
        try:
            mapping = _mapping.Mapping(file, cuda, [(start, size)], start)
        except _mapping.NotShared as refusal:
            reason = str(refusal)
        else:
            _transfers.note("mapped")
            return _wrap(mapping, min(size, mapping.size))
        copied = _copy(file, cuda, start, size)
    _mapping.warn(file.name, reason)
    _transfers.note_not_shared(reason)
    return _wrap(*copied)
