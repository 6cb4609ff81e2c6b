"""Memory that a volume can reach, and the devices that it may be on."""

from __future__ import annotations

import ctypes
import errno
import re
import sys
import weakref
from typing import TYPE_CHECKING, Any

from ._library import check, library

if TYPE_CHECKING:
    import torch


def _torch_cuda() -> Any:
    """torch.cuda if it has started, or None. Asking it anything else would start it."""
    module = getattr(sys.modules.get("torch"), "cuda", None)
    return module if module and module.is_initialized() else None


def cuda_number(device: str | torch.device) -> int | None:
    """The number of the CUDA device, or None for the host."""
    name = str(device)
    if name in ("cpu", "cpu:0"):
        return None
    if name == "cuda":
        return int(_torch_cuda().current_device()) if _torch_cuda() else 0
    if re.fullmatch("cuda:[0-9]{1,4}", name):
        return int(name.partition(":")[2])
    raise ValueError(f"the device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")


class Memory:
    """One allocation, freed with this object. Whatever points into it holds a reference."""

    def __init__(self, size: int, cuda: int | None) -> None:
        self.size = size
        self.cuda = cuda
        self.handle = ctypes.c_void_p()
        # Not every consumer takes a null pointer, even for no bytes.
        arguments = max(size, 1), ctypes.byref(self.handle)
        if cuda is None:
            status = library().vramfs_alloc_host(*arguments)
        else:
            status = library().vramfs_alloc_cuda(cuda, *arguments)
            # torch keeps what its tensors have freed until an allocation of its own fails.
            if status == -errno.ENOMEM and _torch_cuda():
                _torch_cuda().empty_cache()
                status = library().vramfs_alloc_cuda(cuda, *arguments)
        check(status)
        # For CUDA memory the library first waits for the GPU's pending work.
        self.free = weakref.finalize(self, library().vramfs_memory_free, self.handle)
        # Other exit handlers and daemon threads may still be using it.
        setattr(self.free, "atexit", False)  # newer stubs do not know that it is a property
        self.address: int = library().vramfs_memory_address(self.handle)

    @property
    def device(self) -> str:
        return "cpu" if self.cuda is None else f"cuda:{self.cuda}"

    def detach(self) -> None:
        """Call after the last transfer, to close the descriptor and unregister from volumes."""
        library().vramfs_memory_detach(self.handle)


class Span:
    """Some bytes of an allocation, for a consumer of the array interfaces to hold."""

    def __init__(self, memory: Memory, start: int, length: int) -> None:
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
