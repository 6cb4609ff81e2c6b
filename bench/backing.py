"""A volume in front of a folder, and volumes that give their memory back."""

import contextlib
import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError, Volume

PLAIN, FOLDER, DD = "plain volume", "the folder", "dd, direct"
MODELS = [sys.executable, "-m", "bench.torch_models"]
SEED_BYTES = 256 * MIB


def _rate(key: str, title: str, target: Target) -> Row:
    return Row(key, title, "GB/s", (target,))


def _at_most(key: str, title: str, unit: str, most: float) -> Row:
    return Row(key, title, unit, (Target(most, ceiling=True),))


def _dd(source: Path, target: Path, *operands: str) -> float:
    """Returns GB/s."""
    seconds, _ = system.timed("dd", f"if={source}", f"of={target}", *operands)
    return source.stat().st_size / seconds / 1e9


def _read(file: Path, *operands: str) -> float:
    system.drop_cached_pages(file)
    return _dd(file, Path(os.devnull), *operands)


def _make_log(path: Path, size: int) -> None:
    seed = subprocess.run(["genlog", str(min(size, SEED_BYTES))], capture_output=True, check=True)
    with path.open("wb") as file:
        for _ in range(size // len(seed.stdout)):
            file.write(seed.stdout)


@contextlib.contextmanager
def _backed(settings: Settings, size: int, folder: Path) -> Iterator[Volume]:
    with system.vramfs(size, [*settings.options, "--backing", str(folder)]) as volume:
        yield volume


def _fetch(volume: Volume) -> float:
    """Fetches the whole folder, and returns GB/s."""
    system.run("vramctl", "evict", volume.path)
    seconds, output = system.timed("vramctl", "fetch", "--json", volume.path)
    figures = json.loads(output)
    if figures["resident_bytes"] != figures["total_bytes"]:
        raise BenchError("fetch left a part of the files in the folder")
    return float(figures["total_bytes"] / seconds / 1e9)


def _hash(file: Path) -> str:
    return system.run("vramctl", "hash", "--untagged", file).split()[0]


def _resident(settings: Settings, log: Path, size: int) -> list[Row]:
    fetch = _rate("fetch-tmpfs", "`fetch` from tmpfs", Target(15))
    read = _rate("resident-read", "a resident file: 1 MiB reads", Target(0.9, PLAIN))
    grep = _rate("resident-grep", "a resident file: `grep -Fc`", Target(0.9, PLAIN))
    with (
        _backed(settings, size, log.parent) as backed,
        system.vramfs(size, settings.options) as plain,
    ):
        _dd(log, plain.path / log.name, "bs=16M", "oflag=direct")
        for _ in range(settings.repeat):
            fetch.add("vramfs", _fetch(backed))
        counts = set()
        for name, volume in [("vramfs", backed), (PLAIN, plain)] * settings.repeat:
            file = volume.path / log.name
            system.drop_cached_pages(file)
            seconds, _ = system.timed(
                "dd", f"if={file}", "of=/dev/null", "bs=1M", f"count={size // 4 // MIB}"
            )
            read.add(name, size // 4 / seconds / 1e9)
            for _ in range(5):
                seconds, count = system.timed("vramctl", "grep", "-Fc", "status=404", file)
                grep.add(name, size / seconds / 1e9)
                counts.add(count)
        if len(counts) != 1:
            raise BenchError("grep counted differently on a backed volume")
    return [read, grep, fetch]


def _model_load(settings: Settings) -> list[Row]:
    row = _rate("resident-load", "a resident model: `load_safetensors`", Target(0.9, PLAIN))
    size = settings.scaled(4 * GIB) + 64 * MIB
    with (
        system.directory("tmpfs", settings.tmpfs) as tmpfs,
        _backed(settings, size, tmpfs.path) as backed,
        system.vramfs(size, settings.options) as plain,
    ):
        arguments = [backed.path, settings.shrink, plain.path]
        ours, theirs = json.loads(system.run(*MODELS, "compare-volumes", *arguments))
        row.samples = {"vramfs": ours, PLAIN: theirs}
    return [row]


def _host_bytes(volume: Volume, file: Path) -> int:
    cached = int(system.run("fincore", "-nrbo", "RES", file))
    return system.memory(volume.stats()["pid"], "VmRSS") + cached


def _from_disk(settings: Settings, file: Path, size: int, digest: str) -> list[Row]:
    fetch = _rate("fetch-disk", "`fetch` from a disk", Target(0.9, DD))
    host = _at_most("fetch-host", "host memory gained, with the folder's page cache", "MiB", 512)
    release = _at_most("release-backed", "`release` of a backed volume", "s", 0.5)
    with _backed(settings, size, file.parent) as volume:
        for _ in range(settings.repeat):
            fetch.add(DD, _read(file, "bs=16M", "iflag=direct"))
            before = _host_bytes(volume, file)
            fetch.add("vramfs", _fetch(volume))
            host.add("vramfs", (_host_bytes(volume, file) - before) / MIB)
            if _hash(volume.path / file.name) != digest:
                raise BenchError("fetch brought in the wrong bytes")
            release.add("vramfs", system.timed("vramctl", "release", volume.path)[0])
            system.run("vramctl", "reclaim", volume.path)
    return [fetch, host, release]


def _through(settings: Settings, folder: Path, source: Path, size: int) -> list[Row]:
    """The writes end with fsync, so that both reach the disk."""
    read = _rate("backed-first-read", "the first read of a file", Target(0.8, FOLDER))
    write = _rate("backed-write", "writing a file", Target(0.5, FOLDER))
    with _backed(settings, size, folder) as volume:
        for name, place in [
            ("vramfs", volume.path),
            (FOLDER, folder),
        ] * settings.repeat:
            write.add(name, _dd(source, place / "copy", "bs=1M", "conv=fsync"))
            system.drop_cached_pages(folder / "copy")
            read.add(name, _read(place / "copy", "bs=1M"))
            (place / "copy").unlink()
    return [read, write]


def _spill(settings: Settings, log: Path, size: int, disk: Path) -> tuple[list[Row], str]:
    """Also returns the log's digest, and leaves a copy of it on the disk."""
    rate = _rate("release-spilled", "`release` of any other volume", Target(0.8, DD))
    with system.vramfs(size, [*settings.options, "--spill", str(disk)]) as volume:
        file = volume.path / log.name
        _dd(log, file, "bs=16M", "oflag=direct")
        digest = _hash(file)
        for _ in range(settings.repeat):
            (disk / log.name).unlink(missing_ok=True)
            rate.add(
                "vramfs",
                size / system.timed("vramctl", "release", volume.path)[0] / 1e9,
            )
            system.run("vramctl", "reclaim", volume.path)
            rate.add(DD, _dd(log, disk / log.name, "bs=16M", "oflag=direct", "conv=fsync"))
        if _hash(file) != digest:
            raise BenchError("a file changed while it was spilled")
    return [rate], digest


def _million_files(settings: Settings) -> Row:
    row = _at_most("backed-mount", "mount over a million files, and list the top", "s", 1)
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        for number in range(settings.scaled(1000)):
            (tmpfs.path / str(number)).mkdir()
            for name in range(1000):
                os.mknod(f"{tmpfs.path}/{number}/{name}")
        for _ in range(settings.repeat):
            with _backed(settings, settings.scaled(GIB), tmpfs.path) as volume:
                row.add("vramfs", volume.mount_seconds + system.timed("ls", volume.path)[0])
    return row


@contextlib.contextmanager
def _cuda_context() -> Iterator[ctypes.CDLL]:
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if cuda.cuInit(0) or cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0):
        raise BenchError("CUDA did not start")
    try:
        yield cuda
    finally:
        cuda.cuCtxDestroy_v2(context)


def _free_bytes(cuda: ctypes.CDLL) -> int:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    if cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)):
        raise BenchError("CUDA does not say how much memory is free")
    return free.value


def _card(settings: Settings, log: Path, size: int) -> list[Row]:
    """This process is the other program. What its own context takes stands for the driver's."""
    held = _at_most("release-held", "device memory after `release`, less a context", "MiB", 64)
    yields = _at_most("keep-free", "`--keep-free` yields 4 GiB", "s", 0.5)
    unused = system.device_memory("used")
    with _cuda_context() as cuda:
        context_bytes = system.device_memory("used") - unused
        free = _free_bytes(cuda)
        wanted = free - size - 2 * GIB
        options = [
            *settings.options,
            "--backing",
            str(log.parent),
            "--keep-free",
            str(wanted),
        ]
        with system.vramfs(size, options) as volume:
            _fetch(volume)
            address = ctypes.c_uint64()
            taken = ctypes.c_size_t(_free_bytes(cuda) - wanted + size // 4)
            if cuda.cuMemAlloc_v2(ctypes.byref(address), taken):
                raise BenchError("CUDA refused the memory that was free")
            started = time.perf_counter()
            while _free_bytes(cuda) < wanted and time.perf_counter() - started < 10:
                time.sleep(0.005)
            yields.add("vramfs", time.perf_counter() - started)
            cuda.cuMemFree_v2(address)
            _hash(volume.path / log.name)
            system.run("vramctl", "release", volume.path)
            held.add("vramfs", (free - _free_bytes(cuda) - context_bytes) / MIB)
    return [held, yields]


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(16 * GIB)
    with (
        system.directory("tmpfs", settings.tmpfs) as tmpfs,
        system.directory("a disk", settings.disk) as disk,
    ):
        log = tmpfs.path / "log"
        _make_log(log, size)
        rows = _resident(settings, log, size)
        spilled, digest = _spill(settings, log, size, disk.path)
        rows += _from_disk(settings, disk.path / log.name, size, digest) + spilled
        (disk.path / log.name).unlink()
        if shutil.which("nvidia-smi"):
            rows += _card(settings, log, size)
        else:
            print("\nThe card's free memory is not measured: nvidia-smi is not installed.")
        os.truncate(log, size // 4)
        rows += _through(settings, disk.path, log, size)
    if shutil.which("nvidia-smi") and importlib.util.find_spec("transformers"):
        rows += _model_load(settings)
    return [*rows, _million_files(settings)]
