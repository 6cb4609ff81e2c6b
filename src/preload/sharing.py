"""For `vramctl run --share`: tensors that move to a GPU use their file's own device memory.

Loaders map a safetensors file, and call `to` or `cuda` on tensors that lie in the mapping. Where
that would only copy the bytes, the result here is a view of a GPU mapping of the file instead.
Tensors on the host stay as they are, and every other move is torch's own.
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
import threading
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

ALIGNMENT = 16  # that the fast paths of GPU libraries need
LONGEST_HEADER = 100_000_000  # the safetensors package takes no more
NOTABLE_BYTES = 64 << 20  # of copies, after which it is worth saying that nothing is shared


class _Place(ctypes.Structure):
    """struct run_place, of share.c."""

    _fields_ = [
        ("contents", c_uint64 * 4),
        ("offset", c_uint64),
        ("locked", c_uint64),
        ("path", c_char * 4096),
    ]


class _RawMapping(ctypes.Structure):
    _fields_ = [("handle", c_void_p), ("address", c_uint64), ("size", c_uint64)]


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(None)
    library.vramfs_run_locate.argtypes = [c_uint64, c_uint64, POINTER(_Place)]
    library.vramfs_run_map.argtypes = [c_uint64, c_uint64, c_int, c_void_p, c_size_t, c_void_p]
    library.vramfs_run_map.restype = c_char_p
    library.vramfs_run_unmap.argtypes = [c_void_p]
    library.vramfs_run_count_shared.argtypes = [c_uint64]
    return library


class _NotShared(Exception):
    """The reason why a file is copied instead."""


def _extents(path: bytes) -> list[int]:
    """The offset and the length of each tensor of a safetensors file, in one list."""
    try:
        with open(path, "rb", buffering=0) as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length) if length <= LONGEST_HEADER else b"")
        header.pop("__metadata__", None)
        offsets = [entry["data_offsets"] for entry in header.values()]
        return [int(n) for begin, end in offsets for n in (8 + length + begin, end - begin)]
    except OSError as error:
        raise _NotShared(error.strerror) from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise _NotShared("it is not a safetensors file") from None


class _Mapping:
    """A file's own device memory, which is unmapped with this object."""

    def __init__(self, address: int, length: int, device: int, place: _Place) -> None:
        if place.locked:  # closing the file after reading its header would release the lock
            raise _NotShared("the file is locked")
        extents, raw = _extents(place.path), _RawMapping()
        words = (c_uint64 * len(extents))(*extents)
        reason = _library().vramfs_run_map(
            address, length, device, words, len(extents) // 2, ctypes.byref(raw)
        )
        if reason:
            raise _NotShared(os.fsdecode(reason))
        self.address, self.size = raw.address, raw.size
        self.spans: weakref.WeakSet[_Span] = weakref.WeakSet()
        # Other exit handlers and daemon threads may still be using it.
        setattr(weakref.finalize(self, _library().vramfs_run_unmap, raw.handle), "atexit", False)


class _Span:
    """Some bytes of a mapping, for a tensor to hold. torch refuses to take them as read-only."""

    def __init__(self, mapping: _Mapping, offset: int, length: int) -> None:
        self.mapping = mapping
        mapping.spans.add(self)
        self.__cuda_array_interface__ = {
            "version": 2,
            "shape": (length,),
            "typestr": "|u1",
            "data": (mapping.address + offset, False),
        }


def _say(text: str) -> None:
    print(f"vramctl run: {text}", file=sys.stderr)


class _Mappings:
    """One mapping for each version of a file and each GPU. Safe from many threads.

    Unmapping waits for the GPU, which would break a graph capture if a tensor were freed during
    one. So, as torch keeps freed memory, a mapping stays until it is released or another is made.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._made: dict[object, _Mapping | None] = {}  # None for a file that cannot be shared
        self._other_bytes = 0  # that were moved from elsewhere before the first file

    def release_unused(self) -> None:
        with self._lock:
            self._made = {key: m for key, m in self._made.items() if m is None or m.spans}

    def _get(self, address: int, length: int, device: int, place: _Place) -> _Mapping | None:
        key = *place.contents, device
        if key not in self._made:
            self.release_unused()
            self._other_bytes = NOTABLE_BYTES
            try:
                self._made[key] = _Mapping(address, length, device, place)
            except _NotShared as reason:
                self._made[key] = None
                _say(f"{ascii(os.fsdecode(place.path))} is copied, not shared: {reason}")
        return self._made[key]

    def _count_other(self, length: int) -> None:
        if self._other_bytes < NOTABLE_BYTES <= self._other_bytes + length:
            _say("nothing is shared so far: the tensors do not lie in a mapped file of a volume")
        self._other_bytes += length

    def span(self, address: int, length: int, device: int) -> _Span | None:
        """The device memory that holds the same bytes of a file as those host addresses."""
        place = _Place()
        found = _library().vramfs_run_locate(address, length, place)
        with self._lock:
            if not found:
                self._count_other(length)
                return None
            mapping = self._get(address, length, device, place)
            if mapping is None or place.offset + length > mapping.size:
                return None
            if (mapping.address + place.offset) % ALIGNMENT:
                return None
            _library().vramfs_run_count_shared(length)
            return _Span(mapping, place.offset, length)


def _is_plain(torch: Any, tensor: Any) -> bool:
    """Whether a copy of the tensor would be just its bytes, with no gradient to track."""
    return bool(
        tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg())
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and tensor.is_contiguous()
        and tensor.numel()
    )


def _target_of_to(torch: Any, tensor: Any, /, *args: Any, **options: Any) -> Any:
    """The device, if that is all that `to` would change. This raises for `copy=True`."""
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **options)
    same = dtype in (None, tensor.dtype) and memory_format in (None, torch.preserve_format)
    return device if same else None


def _target_of_cuda(torch: Any, tensor: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return torch.device("cuda", device) if type(device) is int else torch.device(device or "cuda")


def _sharing(
    torch: Any, mappings: _Mappings, stock: Callable[..., Any], target_of: Callable[..., Any]
) -> Callable[..., Any]:
    plain_types = torch.Tensor, torch.nn.Parameter

    def shared(tensor: Any, args: Any, options: Any) -> Any:
        try:
            device = target_of(torch, tensor, *args, **options)
            if device is None or device.type != "cuda" or not _is_plain(torch, tensor):
                return None
            address = tensor.data_ptr()
        except (RuntimeError, TypeError):  # torch has its own words for a bad call
            return None
        number = torch.cuda.current_device() if device.index is None else device.index
        span = mappings.span(address, tensor.numel() * tensor.element_size(), number)
        if span is None:
            return None
        flat = torch.as_tensor(span, device=torch.device("cuda", number))
        return flat.view(tensor.dtype).view(tensor.shape)

    @functools.wraps(stock)
    def move(tensor: Any, /, *args: Any, **options: Any) -> Any:
        # A model calls this for every token, with tensors that are on the GPU already.
        if type(tensor) in plain_types and tensor.is_cpu:
            result = shared(tensor, args, options)
            if result is not None:
                return result
        return stock(tensor, *args, **options)

    return move


def patch_tensors(torch: Any) -> None:
    _library()  # fails now, and not at each move, if the library is not preloaded
    mappings, stock_empty_cache = _Mappings(), torch.cuda.empty_cache
    torch.Tensor.to = _sharing(torch, mappings, torch.Tensor.to, _target_of_to)
    torch.Tensor.cuda = _sharing(torch, mappings, torch.Tensor.cuda, _target_of_cuda)
    # Lazy modules list the methods that their parameters allow.
    lazy = torch.nn.parameter.UninitializedTensorMixin
    lazy._allowed_methods = [*lazy._allowed_methods, torch.Tensor.to, torch.Tensor.cuda]

    @functools.wraps(stock_empty_cache)
    def empty_cache() -> None:
        mappings.release_unused()
        stock_empty_cache()

    torch.cuda.empty_cache = torch.cuda.memory.empty_cache = empty_cache


def patch(module: Any) -> None:
    if module.__name__ == "torch":
        patch_tensors(module)
    if module.__name__ == "torch._dynamo":  # or torch.compile would try to trace the new methods
        tensor = sys.modules["torch"].Tensor
        module.allow_in_graph([m for m in (tensor.to, tensor.cuda) if hasattr(m, "__wrapped__")])
    # transformers and diffusers reserve the model's whole size ahead of loading it.
    for name in "caching_allocator_warmup", "_caching_allocator_warmup":
        if hasattr(module, name):
            setattr(module, name, lambda *args, **options: None)
