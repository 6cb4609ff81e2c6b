"""Reading and writing, with fio and dd, on every mount in turn."""

import contextlib
import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError, Volume

JOBS = Path(__file__).with_name("jobs.fio")
VERIFY = ["verify=crc32c", "verify_interval=4k", "verify_fatal=1", "verify_state_save=0"]
BANDWIDTH, RATE = "GB/s", "k/s"
UNCACHED, PARALLEL = "--cache none", "-o async_dio"


def _fio_rows() -> list[Row]:
    """Keys are sections of jobs.fio. Reads come first, while the file is as it was laid out."""
    return [
        Row("direct-read-16m", "O_DIRECT 16 MiB read", BANDWIDTH, (Target(3, "tmpfs"),)),
        Row("read-1m", "1 MiB read", BANDWIDTH, (Target(0.8, "tmpfs"),)),
        Row("read-128k", "128 KiB read", BANDWIDTH),
        Row("read-4k", "4 KiB sequential read", BANDWIDTH, (Target(0.8, "tmpfs"),)),
        Row("read-8-files", "eight files read at once", BANDWIDTH, (Target(18),)),
        Row("random-read-4k", "4 KiB random read", RATE),
        Row("random-read-4k-x8", "4 KiB random read, 8 threads", RATE, (Target(250),)),
        Row("direct-write-16m", "O_DIRECT 16 MiB write", BANDWIDTH, (Target(3, "tmpfs"),)),
        Row("write-1m", "1 MiB write", BANDWIDTH, (Target(3, "Overv"),)),
        Row("write-128k", "128 KiB write", BANDWIDTH),
        Row("write-8-files", "eight files written at once", BANDWIDTH, (Target(14),)),
        Row("random-write-4k", "4 KiB random write", RATE),
    ]


def _fio(section: str, file: Path, size: int, extra: list[str]) -> dict[str, Any]:
    """Runs one section, with `extra` overriding its options."""
    blocks = JOBS.read_text(encoding="utf-8").split("\n[")
    chosen = [f"[{block}" for block in blocks if block.startswith(("global]", f"{section}]"))]
    env = {"FILE": str(file).replace(":", r"\:"), "SIZE": str(size), "EIGHTH": str(size // 8)}
    with tempfile.NamedTemporaryFile("w", suffix=".fio") as job:
        job.write("\n".join([*chosen, *extra, ""]))
        job.flush()
        output = system.run("fio", "--output-format=json", job.name, env=env)
    result: dict[str, Any] = json.loads(output[output.index("{") :])["jobs"][0]
    return result


def _lay_out(volume: Volume, size: int) -> None:
    for section in "write-1m", "write-8-files":
        _fio(section, volume.path / "data", size, [*VERIFY, "do_verify=0", "runtime=0"])


def _check_uncached(volume: Volume, before: dict[str, Any], read: int) -> None:
    if before and volume.stats()["bytes_from_device"] - before["bytes_from_device"] < read:
        raise BenchError("vramfs served reads that did not come from the device")


def _time_job(row: Row, volume: Volume, size: int) -> None:
    before = volume.stats()
    job = _fio(row.key, volume.path / "data", size, [])
    _check_uncached(volume, before, job["read"]["io_bytes"])
    side = job["read" if "read" in row.key else "write"]
    row.add(volume.name, side["bw_bytes"] / 1e9 if row.unit == BANDWIDTH else side["iops"] / 1e3)


def _verify_job(row: Row, volume: Volume, size: int) -> None:
    """The same job off the clock, with a checksum and an offset checked in every 4 KiB."""
    limit = f"io_size={16 * MIB if row.key.endswith(('4k', '4k-x8')) else min(size // 8, 64 * MIB)}"
    job = _fio(row.key, volume.path / "data", size, [*VERIFY, limit, "loops=1", "runtime=0"])
    if not job["read"]["io_bytes"]:
        raise BenchError(f"{row.key} checked nothing on {volume.name}")


def _dd(rows: list[Row], volume: Volume, source: Path, size: int, check: bool) -> None:
    """Copies from tmpfs into a new file, and reads that back."""
    file = volume.path / "copy"
    seconds, _ = system.timed("dd", f"if={source}", f"of={file}", "bs=1M")
    rows[0].add(volume.name, size / seconds / 1e9)
    system.drop_cached_pages(file)
    before = volume.stats()
    seconds, _ = system.timed("dd", f"if={file}", "of=/dev/null", "bs=1M")
    rows[1].add(volume.name, size / seconds / 1e9)
    _check_uncached(volume, before, size)
    if check:
        system.drop_cached_pages(file)
        system.run("cmp", source, file)
    file.unlink()


def _create(row: Row, volume: Volume, count: int, check: bool) -> None:
    folder = volume.path / "many"
    folder.mkdir()
    rates = system.run("manyfiles", folder, count, 4096, "make").split()
    row.add(volume.name, statistics.harmonic_mean(map(float, rates)) / 1e3)
    if check:
        system.run("manyfiles", folder, count, 4096, "look")
    system.run("manyfiles", folder, count, 4096, "remove")
    folder.rmdir()


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(2 * GIB)
    fio_rows = _fio_rows()
    dd_rows = [
        Row("dd-write", "dd bs=1M from tmpfs to a new file", BANDWIDTH),
        Row("dd-read", "dd bs=1M to /dev/null", BANDWIDTH, (Target(2),)),
    ]
    targets = (Target(20), Target(3, "Overv"))
    create_row = Row("create", "create, write 4 KiB, close", RATE, targets)
    with contextlib.ExitStack() as stack:
        volumes = [
            stack.enter_context(system.vramfs(3 * size, settings.options + mode.split()))
            for mode in ("", UNCACHED, PARALLEL)
        ]
        volumes[1].name, volumes[2].name = UNCACHED, PARALLEL
        parallel = volumes.pop()
        for name, parent in {"tmpfs": settings.tmpfs, **settings.others}.items():
            volumes.append(stack.enter_context(system.directory(name, parent)))

        system.in_parallel(lambda volume: _lay_out(volume, size), [*volumes, parallel])
        for row in fio_rows:
            # The mounts take turns, so that a slow moment of the machine falls on all alike.
            contenders = [*volumes, parallel] if row.key.startswith("direct") else volumes
            for volume in contenders * settings.repeat:
                _time_job(row, volume, size)
            system.in_parallel(lambda volume: _verify_job(row, volume, size), contenders)
        for volume in volumes:
            for file in volume.path.glob("data*"):
                file.unlink()

        source = volumes[2].path / "source"
        source.write_bytes(os.urandom(size // 16) * 16)
        for turn, volume in enumerate(volumes * settings.repeat):
            first = turn < len(volumes)
            _dd(dd_rows, volume, source, size, first)
            # Other filesystems may spend far more than 4 KiB on each file.
            files = 100_000 if volume.name in ("vramfs", UNCACHED, "tmpfs") else 10_000
            _create(create_row, volume, settings.scaled(files), first)
    return [*fio_rows, *dd_rows, create_row]
