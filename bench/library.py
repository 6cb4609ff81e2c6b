"""libvramfs and its Python package: into GPU memory, and into host memory."""

import contextlib
import ctypes
import importlib
import mmap
import os
import random
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import vramfs
from vramfs import _files, _transfers
from vramfs._library import library
from vramfs._memory import CudaSpan, Memory
from vramfs._transfers import Range, Ranges

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError, Volume

TENSORS = 256
COPIERS = 16
BLOCK = 4096
BATCH = 64
PEER = "safetensors"

Result = TypeVar("Result")


def _timed(path: str, work: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    """The seconds and the result of work that must take that path."""
    _transfers.begin()
    started = time.perf_counter()
    result = work(*arguments)
    seconds = time.perf_counter() - started
    taken = vramfs.last_transfer()
    if taken.path != path:
        raise BenchError(f"a transfer took the path {taken.path}, not {path}: {taken.reason}")
    return seconds, result


def _require(same: bool, what: str) -> None:
    if not same:
        raise BenchError(f"{what} gave the wrong bytes")


@contextlib.contextmanager
def _allocated(size: int, cuda: int | None = None) -> Iterator[Memory]:
    memory = Memory(size, cuda)
    try:
        yield memory
    finally:
        memory.detach()


# Shared host memory


def _view(memory: Memory) -> memoryview:
    return memoryview((ctypes.c_ubyte * memory.size).from_address(memory.address)).cast("B")


def _same(one: Memory, other: Memory) -> bool:
    addresses = ctypes.c_void_p(one.address), ctypes.c_void_p(other.address)
    return not ctypes.CDLL(None).memcmp(*addresses, ctypes.c_size_t(one.size))


def _fill(memory: Memory) -> None:
    """With a period that divides no block's size, so that no two blocks are alike."""
    pattern, view = os.urandom(16 * MIB + 1), _view(memory)
    for start in range(0, memory.size, len(pattern)):
        view[start : start + len(pattern)] = pattern[: memory.size - start]


def _streams(file: _files.File, source: Memory, repeat: int) -> list[Row]:
    size, whole = source.size, Ranges([Range(0, 0, source.size)])
    amount, target = f"{size / GIB:g} GiB", (Target(40),)
    reading = Row("shared-read", f"read {amount} into shared host memory", "GB/s", target)
    writing = Row("shared-write", f"write {amount} from shared host memory", "GB/s", target)
    with _allocated(size) as back:
        for memory in source, back:
            _transfers.write(file, memory, Ranges([Range(0, 0, BLOCK)]))  # which registers it
        for _ in range(repeat):
            os.ftruncate(file.fd, 0)
            ctypes.memset(back.address, 0, size)
            seconds, _ = _timed("shared", _transfers.write, file, source, whole)
            writing.add("vramfs", size / seconds / 1e9)
            seconds, _ = _timed("shared", _transfers.read, file, back, whole)
            reading.add("vramfs", size / seconds / 1e9)
            _require(_same(source, back), "shared host memory")
    return [reading, writing]


def _read_batches(file: _files.File, slots: Memory, batches: list[Ranges]) -> None:
    for batch in batches:
        _transfers.read(file, slots, batch)


def _small_reads(file: _files.File, source: Memory, settings: Settings) -> Row:
    title = f"4 KiB random reads into shared host memory, batches of {BATCH}"
    row = Row("shared-random", title, "k/s", (Target(1000),))
    blocks, chooser = range(0, source.size, BLOCK), random.Random(1)
    offsets = [chooser.choices(blocks, k=BATCH) for _ in range(settings.scaled(8192))]
    batches = [Ranges(Range(at, i * BLOCK, BLOCK) for i, at in enumerate(o)) for o in offsets]
    with _allocated(BATCH * BLOCK) as slots:
        view = _view(source)
        for chosen, batch in zip(offsets[:256], batches):
            _transfers.read(file, slots, batch)
            wanted = b"".join(view[at : at + BLOCK] for at in chosen)
            _require(bytes(_view(slots)) == wanted, "a batch of reads")
        for _ in range(settings.repeat):
            seconds, _ = _timed("shared", _read_batches, file, slots, batches)
            row.add("vramfs", len(batches) * BATCH / seconds / 1e3)
    return row


def _host(settings: Settings) -> tuple[list[Row], str]:
    """Also returns the type of the volume's device."""
    size = settings.scaled(2 * GIB)
    with system.vramfs(size + 64 * MIB, settings.options) as volume, _allocated(size) as source:
        _fill(source)
        with (volume.path / "data").open("w+b") as stream:
            file = _files.File(stream.fileno(), stream.name, 0)
            rows = [*_streams(file, source, settings.repeat), _small_reads(file, source, settings)]
        return rows, volume.stats()["device_type"]


# GPU memory


def _link_bytes(volume: Volume) -> int:
    stats = volume.stats()
    return int(stats["bytes_to_device"] + stats["bytes_from_device"])


class Model:
    """Random bfloat16 tensors on the GPU, and their file on a volume."""

    def __init__(self, torch: Any, volume: Volume, size: int) -> None:
        self.torch, self.volume, self.size = torch, volume, size
        self.path = volume.path / "model.safetensors"
        self.data = torch.empty(size // 4, dtype=torch.int32, device="cuda")
        self.data = self.data.random_(-(1 << 31), 1 << 31).view(torch.uint8)
        layers = self.data.view(torch.bfloat16).view(TENSORS, -1, 4096)
        self.tensors = {f"layers.{i}.weight": layer for i, layer in enumerate(layers)}
        torch.cuda.synchronize()
        self.save_seconds, _ = _timed("device", vramfs.save_safetensors, self.tensors, self.path)
        self.header_size = self.path.stat().st_size - size

    def check(self, found: dict[str, Any], who: str) -> None:
        _require(found.keys() == self.tensors.keys(), who)
        bits = self.torch.int16  # as floats, NaNs would differ
        for name, wanted in self.tensors.items():
            _require(found[name].dtype == wanted.dtype, who)
            beside = found[name].to(wanted.device)
            _require(self.torch.equal(beside.view(bits), wanted.view(bits)), who)

    def copy_to(self, path: Path) -> None:
        """To tmpfs, through a mapping: write() would let only one thread in at a time."""
        total = self.header_size + self.size
        if shutil.disk_usage(path.parent).free < total:
            raise BenchError(f"{path.parent} has no room for {total / GIB:.0f} GiB")
        with self.path.open("rb") as original, path.open("w+b", buffering=0) as out:
            out.write(original.read(self.header_size))
            out.truncate(total)
            with mmap.mmap(out.fileno(), total) as mapping, ThreadPoolExecutor(COPIERS) as pool:
                address = ctypes.addressof(ctypes.c_char.from_buffer(mapping, self.header_size))
                shares = range(address, address + self.size, self.size // COPIERS)
                list(pool.map(self._copy_share, self.data.chunk(COPIERS), shares))

    def _copy_share(self, share: Any, address: int) -> None:
        pinned = self.torch.empty(8 * MIB, dtype=self.torch.uint8, pin_memory=True)
        for i, piece in enumerate(share.split(len(pinned))):
            pinned.copy_(piece)
            ctypes.memmove(address + i * len(pinned), pinned.data_ptr(), len(pinned))


class _TorchMemory(Memory):
    """The bytes of a CUDA tensor, which the library cannot export and so must stage."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        super().__init__(tensor.numel(), tensor.device.index)

    def _allocate(self, size: int) -> int:
        span = ctypes.c_void_p(self.tensor.data_ptr()), ctypes.c_size_t(size)
        return int(library().vramfs_wrap_cuda(self.cuda, *span, -1, ctypes.byref(self.handle)))


def _reads(model: Model, memory: Memory, found: Any, repeat: int, speed: Row) -> list[int]:
    """`found` is a tensor over the memory. Returns the bytes on the link during each read."""
    torch, traffic = model.torch, []
    with _files.reading(model.path) as file:
        whole = Ranges([Range(model.header_size, 0, model.size)])
        torch.cuda.synchronize()
        _transfers.read(file, memory, whole)  # which registers it
        for _ in range(repeat):
            found.zero_()
            torch.cuda.synchronize()
            before = _link_bytes(model.volume)
            seconds, _ = _timed("device", _transfers.read, file, memory, whole)
            speed.add("vramfs", model.size / seconds / 1e9)
            traffic.append(_link_bytes(model.volume) - before)
            pieces = zip(found.chunk(TENSORS), model.data.chunk(TENSORS))
            _require(all(torch.equal(*pair) for pair in pieces), "a read into GPU memory")
    return traffic


def _registered(model: Model, repeat: int, speed: Row, link: Row) -> None:
    with _allocated(model.size, model.data.device.index) as memory:
        found = model.torch.as_tensor(CudaSpan(memory, 0, model.size), device=model.data.device)
        for traffic in _reads(model, memory, found, repeat, speed):
            link.add("vramfs", traffic / MIB)


def _staged(model: Model, repeat: int, speed: Row) -> None:
    memory = _TorchMemory(model.torch.empty_like(model.data))
    try:
        _reads(model, memory, memory.tensor, repeat, speed)
    finally:
        memory.free()


def _host_loads(model: Model, repeat: int, speed: Row, held: Row) -> None:
    cuda = model.torch.cuda
    for _ in range(repeat):
        cuda.synchronize()
        before = cuda.mem_get_info()[0]
        seconds, found = _timed("shared", vramfs.load_safetensors, model.path, "cpu")
        # This comes before the comparison, for which torch takes device memory.
        held.add("vramfs", (before - cuda.mem_get_info()[0]) / MIB)
        speed.add("vramfs", model.size / seconds / 1e9)
        model.check(found, "load_safetensors to the host")
        del found


def _loads(model: Model, repeat: int, first: Row, later: Row) -> None:
    for row in first, *[later] * repeat:
        seconds, found = _timed("device", vramfs.load_safetensors, model.path, "cuda")
        row.add("vramfs", seconds * 1e3)
        model.check(found, "load_safetensors")
        del found


def _peer_loads(model: Model, settings: Settings, first: Row, later: Row) -> None:
    try:
        peer = importlib.import_module("safetensors.torch")
    except ImportError:
        print("\nThe safetensors package is not measured: it is not installed.")
        return
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        model.copy_to(tmpfs.path / model.path.name)
        # Each takes seconds, so there are no more than two after the first.
        for row in first, *[later] * min(settings.repeat, 2):
            # Allocation counts for both.
            model.torch.cuda.empty_cache()
            started = time.perf_counter()
            found = peer.load_file(tmpfs.path / model.path.name, "cuda")
            model.torch.cuda.synchronize()
            row.add(PEER, (time.perf_counter() - started) * 1e3)
            model.check(found, "the safetensors package")
            del found


def _obstacle(device_type: str) -> str | None:
    if device_type != "gpu":
        return "the volume is not on a GPU"
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return "torch is not installed"
    return None if torch.cuda.is_available() else "torch finds no CUDA device"


def _gpu(settings: Settings, device_type: str) -> list[Row]:
    size = settings.scaled(16 * GIB)
    amount = f"{size / GIB:g} GiB"
    load_targets = Target(150, ceiling=True), Target(1 / 20, PEER, ceiling=True)
    link_target = Target(size / MIB / 1000, ceiling=True)
    held_target = Target(1, ceiling=True)
    rows = speed, link, staged, first, later, host, held, saving = [
        Row("gpu-read", f"read {amount} into registered GPU memory", "GB/s", (Target(1000),)),
        Row("gpu-link", "traffic on the link meanwhile", "MiB", (link_target,)),
        Row("gpu-read-torch", f"read {amount} into torch's own GPU memory", "GB/s"),
        Row("load-first", f"load_safetensors, {amount}, first time; the peer reads tmpfs", "ms"),
        Row("load", "the same, later times", "ms", load_targets),
        Row("load-host", f"load_safetensors to the host, {amount}", "GB/s", (Target(8),)),
        Row("load-host-held", "device memory held for it afterwards", "MiB", (held_target,)),
        Row("save", f"save_safetensors, {amount}, once", "ms"),
    ]
    obstacle = _obstacle(device_type)
    if obstacle:
        print(f"\nTransfers to GPU memory, and loads, are not measured: {obstacle}.")
        return rows
    with system.vramfs(size + 64 * MIB, settings.options) as volume:
        model = Model(importlib.import_module("torch"), volume, size)
        saving.add("vramfs", model.save_seconds * 1e3)
        _loads(model, settings.repeat, first, later)
        _registered(model, settings.repeat, speed, link)
        _staged(model, settings.repeat, staged)
        _host_loads(model, settings.repeat, host, held)
        _peer_loads(model, settings, first, later)
    return rows


def measure(settings: Settings) -> list[Row]:
    host_rows, device_type = _host(settings)
    return [*_gpu(settings, device_type), *host_rows]
