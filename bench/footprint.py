"""What a mount costs the host: time to start, memory, and processor time when idle."""

import ctypes
import os
import time
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError, Volume

SYS_CACHESTAT = 451


def _cached(path: Path) -> int:
    """The file's bytes in the page cache. Any other way of opening it could drop them."""
    whole_file, pages = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 5)()
    fd = os.open(path, os.O_RDONLY | os.O_DIRECT)
    failed = ctypes.CDLL(None).syscall(SYS_CACHESTAT, fd, whole_file, pages, 0)
    os.close(fd)
    if failed:
        raise BenchError("cannot count cached pages: cachestat needs Linux 6.5")
    return int(pages[0]) * os.sysconf("SC_PAGESIZE")


def _wakeups(pid: int) -> int:
    threads = [system.proc_figures(task / "status") for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(t["voluntary_ctxt_switches"] + t["nonvoluntary_ctxt_switches"] for t in threads)


def _write_and_read(volume: Volume, total: int, file_bytes: int) -> None:
    block = os.urandom(MIB)
    files = [volume.path / f"{file_bytes}-{i}" for i in range(total // file_bytes)]
    for path in files:
        with path.open("wb", buffering=0) as out:
            for _ in range(file_bytes // MIB):
                out.write(block)
    for path in files:
        with path.open("rb", buffering=0) as back:
            if any(back.read(MIB) != block for _ in range(file_bytes // MIB)):
                raise BenchError(f"{path} did not read back as written")


def _host_memory(settings: Settings) -> list[Row]:
    total = settings.scaled(16 * GIB)
    rows = []
    with system.vramfs(total, settings.options) as volume:
        pid = volume.stats()["pid"]
        for key, title, file_bytes in ("large", "one file", total), ("small", "1 MiB files", MIB):
            _write_and_read(volume, total, file_bytes)
            held = system.memory(pid, "VmRSS") + sum(map(_cached, volume.path.iterdir()))
            title = f"resident memory and page cache after {total / GIB:g} GiB in {title}"
            rows.append(Row(f"memory-{key}", title, "MiB", (Target(512, ceiling=True),)))
            rows[-1].add("vramfs", held / MIB)
            for path in volume.path.iterdir():
                path.unlink()
    return rows


def _idle(volume: Volume, seconds: float) -> list[Row]:
    before = volume.stats()
    time.sleep(0.5)
    cpu, wakeups = system.cpu_seconds(before["pid"]), _wakeups(before["pid"])
    time.sleep(seconds)
    cpu, wakeups = system.cpu_seconds(before["pid"]) - cpu, _wakeups(before["pid"]) - wakeups
    after = volume.stats()
    keys = "bytes_to_device", "bytes_from_device", "kernel_launches"
    work = sum(after[key] - before[key] for key in keys)
    none = (Target(1, ceiling=True),)
    return [
        Row("idle-cpu", "processor time when idle", "ms/s", none).add(
            "vramfs", cpu / seconds * 1e3
        ),
        Row("idle-wakeups", "wake-ups when idle, the driver's too", "1/s").add(
            "vramfs", wakeups / seconds
        ),
        Row("idle-device", "bytes and launches when idle", "", none).add("vramfs", work),
    ]


def _many_files(volume: Volume, count: int) -> list[Row]:
    """The first and the last tenth of a million files, in one directory."""
    pid = volume.stats()["pid"]
    before = system.memory(pid, "VmRSS")
    made = system.run("manyfiles", volume.path, count, 1, "make").split()
    cost = (system.memory(pid, "VmRSS") - before) / count
    removed = system.run("manyfiles", volume.path, count, 1, "remove").split()
    few, many = f"{count // 10:,}", f"{count:,}"
    rates = [
        ("create-few", f"create, up to {few} files", made[0]),
        ("create-many", f"create, up to {many} files", made[-1]),
        ("remove-few", f"remove, from {few} files", removed[-1]),
        ("remove-many", f"remove, from {many} files", removed[0]),
    ]
    limit = (Target(400, ceiling=True),)
    return [
        Row("metadata", "resident memory for each one-byte file", "bytes", limit).add(
            "vramfs", cost
        ),
        *(Row(key, title, "k/s").add("vramfs", float(rate) / 1e3) for key, title, rate in rates),
    ]


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(4 * GIB)
    mounting = Row("mount", f"mount {size / GIB:g}G", "s", (Target(1, ceiling=True),))
    ending = Row("unmount", "unmount it, until the daemon is gone", "s")
    for _ in range(settings.repeat):
        with system.vramfs(size, settings.options) as volume:
            mounting.add("vramfs", volume.mount_seconds)
        ending.add("vramfs", volume.unmount_seconds)
    rows = [mounting, ending, *_host_memory(settings)]
    with system.vramfs(size, settings.options) as volume:
        # This waits for the last kernel, so that the compiler's memory is not put down to files.
        (volume.path / "first").write_bytes(bytes(MIB))
        system.run("vramctl", "hash", volume.path / "first")
        rows += _many_files(volume, settings.scaled(1_000_000))
        rows += _idle(volume, 3 / settings.shrink)
    return rows
