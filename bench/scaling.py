"""How the daemon's processor time and memory grow when the work is ten times as large."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, Volume

GROWTH = 10
SLACK = 2  # for caches that the larger size no longer fits in; a square would give 10

# Prepares a volume for that size, and returns the work to be measured.
Case = Callable[[Path, int], Callable[[], object]]


def _empty_files(path: Path, count: int) -> Callable[[], object]:
    return lambda: system.run("strain", "empty", path, count)


def _checking(path: Path, count: int) -> Callable[[], object]:
    _empty_files(path, count)()
    return lambda: system.run("vramctl", "fsck", path)


def _archiving(path: Path, count: int) -> Callable[[], object]:
    _empty_files(path, count)()
    return lambda: system.run("vramctl", "archive", "--format", "tar", os.devnull, path)


def _searching_deep(path: Path, depth: int) -> Callable[[], object]:
    system.run("strain", "deep", path, "d", depth, 1)
    return lambda: system.run("vramctl", "grep", "-rhc", "needle", path)


def _sparse_map(path: Path, count: int) -> Callable[[], object]:
    system.run("strain", "comb", path / "comb", count, "64K")
    return lambda: system.run("vramctl", "archive", "--format", "tar", os.devnull, path / "comb")


def _compaction(path: Path, count: int) -> Callable[[], object]:
    system.run("strain", "cells", path / "kept", path / "gone", count)
    (path / "gone").unlink()
    return lambda: system.run("vramctl", "resize", path, count * 1024 + MIB)


def _open_files(path: Path, count: int) -> Callable[[], object]:
    def work() -> None:
        system.run("strain", "open", path / "file", count, "true")
        (path / "file").unlink()
        while Volume("", path).stats()["used_bytes"]:  # until the last close has arrived
            time.sleep(0.05)

    (path / "file").write_text("x", encoding="ascii")
    return work


CASES: list[tuple[str, str, int, Case]] = [
    ("create", "create {:,} empty files", 100_000, _empty_files),
    ("fsck", "check {:,} files", 100_000, _checking),
    ("archive", "archive {:,} files", 100_000, _archiving),
    ("deep", "search a tree {:,} deep", 10_000, _searching_deep),
    ("sparse", "archive a file of {:,} extents", 100_000, _sparse_map),
    ("compact", "compact {:,} short chunks", 100_000, _compaction),
    ("open", "open and close one file {:,} times over", 10_000, _open_files),
]


def _cost(settings: Settings, case: Case, size: int) -> tuple[float, int]:
    """The daemon's seconds, and how far its memory rose."""
    with system.vramfs(settings.scaled(4 * GIB), settings.options) as volume:
        # So that the kernels' compiler is not counted.
        first = volume.path / "first"
        first.write_text("needle\n", encoding="ascii")
        system.run("vramctl", "grep", "needle", first)
        system.run("vramctl", "hash", first)
        system.run("vramctl", "archive", "--format", "tar", os.devnull, first)
        first.unlink()
        work = case(volume.path, size)
        pid = volume.stats()["pid"]
        Path(f"/proc/{pid}/clear_refs").write_text("5", encoding="ascii")  # forgets the peak
        seconds, resident = system.cpu_seconds(pid), system.memory(pid, "VmRSS")
        work()
        return system.cpu_seconds(pid) - seconds, max(system.memory(pid, "VmHWM") - resident, 0)


def measure(settings: Settings) -> list[Row]:
    rows = []
    for key, title, usual, case in CASES:
        size = settings.scaled(usual)
        few, many = _cost(settings, case, size), _cost(settings, case, GROWTH * size)
        title = title.format(GROWTH * size)
        limit = (Target(GROWTH * SLACK, ceiling=True),)
        figures = [
            ("time", "processor time", "s", many[0], ()),
            ("time-growth", "that against a tenth of the work", "x", many[0] / few[0], limit),
            ("memory", "rise in memory", "MiB", many[1] / MIB, ()),
            # Less than a MiB is noise.
            ("memory-growth", "that against a tenth", "x", many[1] / max(few[1], MIB), limit),
        ]
        rows += [
            Row(f"scaling-{key}-{name}", f"{title}: {what}", unit, targets).add("vramfs", value)
            for name, what, unit, value, targets in figures
        ]
    return rows
