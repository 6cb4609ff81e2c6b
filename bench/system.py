"""Running programs, and the mounts under test."""

import contextlib
import ctypes
import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

MIB = 1 << 20
GIB = 1 << 30
DEADLINE = 600

Item = TypeVar("Item")


class BenchError(Exception):
    """A measurement that cannot be made, or cannot be trusted."""


def timed(
    *command: object, env: Mapping[str, str] | None = None, statuses: tuple[int, ...] = (0,)
) -> tuple[float, str]:
    """Returns the seconds and the output of a command that exits with one of those statuses."""
    words = [str(word) for word in command]
    environment = os.environ | dict(env) if env else None
    child: subprocess.Popen[bytes] | None = None
    # Given a timeout, subprocess polls for the exit, which adds up to a millisecond.
    killer = threading.Timer(DEADLINE + 1, lambda: child.kill() if child else None)
    killer.start()
    try:
        started = time.perf_counter()
        child = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
        )
        output, errors = child.communicate()
        seconds = time.perf_counter() - started
    except FileNotFoundError:
        raise BenchError(f"{words[0]} is not installed") from None
    finally:
        killer.cancel()
    if seconds > DEADLINE:
        raise BenchError(f"{' '.join(words)} took over {DEADLINE} s")
    if child.returncode not in statuses:
        said = (errors or output).decode(errors="replace").strip()[:500]
        raise BenchError(f"{' '.join(words)} exited {child.returncode}: {said}")
    return seconds, output.decode(errors="replace")


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Returns the output of a command that succeeds."""
    return timed(*command, env=env)[1]


def in_parallel(work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """For what is done off the clock, such as making inputs and checking results."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, items))


def proc_figures(path: Path) -> dict[str, int]:
    """The numbers of a `name: value` file in /proc."""
    pairs = (line.split()[:2] for line in path.read_text(encoding="utf-8").splitlines())
    return {pair[0].rstrip(":"): int(pair[1]) for pair in pairs if pair[-1].isdigit()}


def memory(pid: int, key: str) -> int:
    """A process's VmRSS or VmHWM, in bytes."""
    return proc_figures(Path(f"/proc/{pid}/status"))[key] * 1024


def cpu_seconds(pid: int) -> float:
    """Of all the threads that a process has had."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has gone")
    return time.clock_gettime(clock.value)


def device_memory(field: str) -> int:
    """The bytes that are "used" or "free" on the first GPU, once the driver has caught up."""
    time.sleep(1)
    query = [f"--query-gpu=memory.{field}", "--format=csv,noheader,nounits"]
    return int(run("nvidia-smi", *query).split()[0]) * MIB


def drop_cached_pages(path: Path) -> None:
    """Makes the next read of the file go to its filesystem."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclasses.dataclass
class Volume:
    """An empty directory to work in."""

    name: str
    path: Path
    mount_seconds: float = 0.0
    unmount_seconds: float = 0.0  # until the daemon is gone

    def stats(self) -> dict[str, Any]:
        """The figures of a vramfs mount; empty for any other."""
        with contextlib.suppress(FileNotFoundError):
            figures: dict[str, Any] = json.loads((self.path / ".vramfs/stats.json").read_text())
            return figures
        return {}


def _await_exit(pid: int) -> None:
    """The device's memory is free only once the daemon is gone."""
    deadline = time.monotonic() + DEADLINE
    with contextlib.suppress(OSError):
        while os.readlink(f"/proc/{pid}/exe") and time.monotonic() < deadline:
            time.sleep(0.02)


@contextlib.contextmanager
def vramfs(size: int, options: list[str]) -> Iterator[Volume]:
    """A new vramfs mount."""
    path = Path(tempfile.mkdtemp(prefix="vramfs-bench-"))
    try:
        seconds, _ = timed("vramfs", path, size, *options)
        volume = Volume("vramfs", path, seconds)
        pid = volume.stats()["pid"]
        try:
            yield volume
        finally:
            started = time.perf_counter()
            run("fusermount3", "-uz", path)
            _await_exit(pid)
            volume.unmount_seconds = time.perf_counter() - started
    finally:
        path.rmdir()


@contextlib.contextmanager
def directory(name: str, parent: Path) -> Iterator[Volume]:
    """A new directory on a filesystem that is already mounted."""
    if not parent.is_dir():
        raise BenchError(f"{parent} is not a directory: mount {name} there first")
    path = Path(tempfile.mkdtemp(prefix="vramfs-bench-", dir=parent))
    try:
        yield Volume(name, path)
    finally:
        shutil.rmtree(path, ignore_errors=True)
