"""Memory that a volume can reach, and the devices that it may be on."""

from __future__ import annotations

import ctypes
import errno
import mmap
import numbers
import re
import sys
import weakref
from typing import TYPE_CHECKING, Any

from . import _pages
from ._library import check, library

if TYPE_CHECKING:
    import torch


def _torch_cuda() -> Any:
    """torch.cuda if it has started, or None. Asking it anything else would start it."""
    module = getattr(sys.modules.get("torch"), "cuda", None)
    return module if module and module.is_initialized() else None


def cuda_number(device: str | int | torch.device) -> int | None:
    """The number of the CUDA device, or None for the host."""
    name = f"cuda:{device}" if isinstance(device, numbers.Integral) else str(device)
    if name in ("cpu", "cpu:0"):
        return None
    if name == "cuda":
        return int(_torch_cuda().current_device()) if _torch_cuda() else 0
    if re.fullmatch("cuda:[0-9]{1,4}", name):
        return int(name.partition(":")[2])
    raise ValueError(f"the device must be 'cpu', 'cuda', 'cuda:N' or a number, not {device!r}")


def _free(handle: ctypes.c_void_p, mapping: mmap.mmap | None) -> None:
    # For CUDA memory the library first waits for the GPU's pending work.
    library().vramfs_memory_free(handle)
    if mapping is not None:
        mapping.close()


class Region:
    """Bytes that are released with this object. Whatever points into them holds a reference."""

    address: int
    size: int
    cuda: int | None

    @property
    def device(self) -> str:
        return "cpu" if self.cuda is None else f"cuda:{self.cuda}"


class Memory(Region):
    """One allocation. The daemon reaches it directly, so on the host it is shared memory."""

    _mapping: mmap.mmap | None = None  # holds the bytes, if the library does not

    def __init__(self, size: int, cuda: int | None) -> None:
        self.size = size
        self.cuda = cuda
        self.handle = ctypes.c_void_p()
        # Not every consumer takes a null pointer, even for no bytes.
        check(self._allocate(max(size, 1)))
        self.free = weakref.finalize(self, _free, self.handle, self._mapping)
        # Other exit handlers and daemon threads may still be using it.
        setattr(self.free, "atexit", False)  # newer stubs do not know that it is a property
        self.address = library().vramfs_memory_address(self.handle)

    def _allocate(self, size: int) -> int:
        """Sets the handle, and returns the library's status."""
        arguments = size, ctypes.byref(self.handle)
        if self.cuda is None:
            return int(library().vramfs_alloc_host(*arguments))
        status: int = library().vramfs_alloc_cuda(self.cuda, *arguments)
        # torch keeps what its tensors have freed until an allocation of its own fails.
        if status == -errno.ENOMEM and _torch_cuda():
            _torch_cuda().empty_cache()
            status = library().vramfs_alloc_cuda(self.cuda, *arguments)
        return status

    def detach(self) -> None:
        """Call after the last transfer, to close the descriptor and unregister from volumes."""
        library().vramfs_memory_detach(self.handle)


class PrivateMemory(Memory):
    """Host memory that is filled through the library's staging buffer.

    For memory that is filled once, that is much faster than registering every page.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size, None)

    def _allocate(self, size: int) -> int:
        self._mapping, address = _pages.map_private(size)
        return int(library().vramfs_wrap_host(address, size, ctypes.byref(self.handle)))


class Span:
    """Some bytes of a region, for a consumer of the array interfaces to hold."""

    def __init__(self, memory: Region, start: int, length: int) -> None:
        self._memory = memory
        self._start = start
        self._length = length

    def _interface(self) -> dict[str, Any]:
        data = self._memory.address + self._start, False
        return {"version": 3, "shape": (self._length,), "typestr": "|u1", "data": data}


class HostSpan(Span):
    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface()


class CudaSpan(Span):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # There is no stream to wait for: a transfer has ended when its call returns.
        interface: dict[str, Any] = {**self._interface(), "strides": None, "stream": None}
        return interface if self._length else {**interface, "data": (0, False)}
