"""--compress and --dedup: what they cost in speed, and what they save."""

import contextlib
import dataclasses
import errno
import os
import subprocess
import sysconfig
import tarfile
from collections.abc import Iterator
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError, Volume

MODES = ("raw", "compress", "dedup", "compress,dedup")


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Files on tmpfs. No chunk of them repeats, so dedup wins nothing by accident."""

    text: Path
    random: Path
    sources: Path


def _mount(settings: Settings, mode: str, size: int) -> contextlib.AbstractContextManager[Volume]:
    return system.vramfs(size, [*settings.options, *([] if mode == "raw" else ["-o", mode])])


def _large(settings: Settings) -> int:
    """A volume's scratch grows with it, and only from 8G do launches take thousands of chunks."""
    return settings.scaled(8 * GIB)


def _generate(program: str, size: int, path: Path) -> Path:
    with path.open("wb") as out:
        subprocess.run([program, str(size)], stdout=out, check=True)
    return path


def _source_tar(path: Path) -> Path:
    """Python's own library: a source tree that is there wherever this runs."""
    root = Path(sysconfig.get_path("stdlib"))
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        for file in sorted(root.rglob("*.py")):
            if "site-packages" not in file.parts:
                tar.add(file, file.relative_to(root))
    return path


def _lz4_size(path: Path) -> int:
    packed = path.with_suffix(".lz4")
    system.run("lz4", "-1", "-B4", "-f", path, packed)
    size = packed.stat().st_size
    packed.unlink()
    return size


def _copy(source: Path, target: Path) -> float:
    return system.timed("dd", f"if={source}", f"of={target}", "bs=1M")[0]


@contextlib.contextmanager
def _stored(source: Path, volume: Volume) -> Iterator[Path]:
    """A settled copy, which is compared with its source afterwards."""
    file = volume.path / source.name
    _copy(source, file)
    system.run("sync", file)
    yield file
    system.run("cmp", source, file)
    file.unlink()


def _stream(source: Path, volume: Volume, check: bool) -> tuple[float, float, float]:
    """GB/s for writing, for writing and settling, and for reading what has settled."""
    file = volume.path / "stream"
    writing = _copy(source, file)
    settling, _ = system.timed("sync", file)
    system.drop_cached_pages(file)
    reading = _copy(file, Path(os.devnull))
    if check:
        system.run("cmp", source, file)
    file.unlink()
    gigabytes = source.stat().st_size / 1e9
    return gigabytes / writing, gigabytes / (writing + settling), gigabytes / reading


def _streams(inputs: Inputs, settings: Settings, mode: str) -> list[Row]:
    rows = []
    near_raw = (Target(0.85, "raw"),)
    with (
        _mount(settings, "raw", _large(settings)) as raw,
        _mount(settings, mode, _large(settings)) as ours,
    ):
        for source in inputs.text, inputs.random:
            key, title = f"{mode}-{source.name}", f"{mode}, {source.name}"
            three = [
                Row(f"write-{key}", f"{title}: write", "GB/s", near_raw),
                Row(f"settle-{key}", f"{title}: write and sync", "GB/s"),
                Row(f"read-{key}", f"{title}: read", "GB/s", near_raw),
            ]
            for turn in range(settings.repeat):
                for name, volume in ("vramfs", ours), ("raw", raw):
                    for row, rate in zip(three, _stream(source, volume, not turn)):
                        row.add(name, rate)
            rows += three
    return rows


def _size(key: str, title: str, source: Path, volume: Volume) -> Row:
    row = Row(key, f"packed size of {title}", "%", (Target(1.15, "lz4", ceiling=True),))
    percent = source.stat().st_size / 100
    return row.add("vramfs", volume.stats()["used_bytes"] / percent).add(
        "lz4", _lz4_size(source) / percent
    )


def _count(file: Path, source: Path, settings: Settings) -> Row:
    row = Row("packed-count", "literal count over the packed log", "GB/s", (Target(100),))
    expected = system.run("grep", "-Fc", "timeout", source)
    for turn in range(1 + settings.repeat):
        seconds, output = system.timed("vramctl", "grep", "-Fc", "timeout", file)
        if output != expected:
            raise BenchError("vramctl and grep disagree on the packed log")
        if turn:
            row.add("vramfs", source.stat().st_size / seconds / 1e9)
    return row


def _packed_files(inputs: Inputs, settings: Settings) -> list[Row]:
    with _mount(settings, "compress", _large(settings)) as volume:
        with _stored(inputs.sources, volume):
            tar = _size("size-tar", "a source tree's tar", inputs.sources, volume)
        with _stored(inputs.text, volume) as file:
            log = _size("size-log", "a web log", inputs.text, volume)
            return [log, tar, _count(file, inputs.text, settings)]


def _kernels(log: Path, settings: Settings) -> list[Row]:
    rows = [
        Row("pack_gbps", "pack kernel on the log", "GB/s", (Target(30),)),
        Row("unpack_gbps", "unpack kernel on the log", "GB/s", (Target(150),)),
    ]
    for _ in range(settings.repeat):
        output = system.run("vramfs", "--bench-packing", log, *settings.options)
        figures = dict(line.partition(" ")[::2] for line in output.splitlines())
        for row in rows:
            row.add("vramfs", float(figures[row.key]))
    return rows


def _copies(random: Path, settings: Settings) -> Row:
    size = random.stat().st_size
    title = f"used by ten copies of {size / GIB:g} GiB"
    with _mount(settings, "dedup", _large(settings)) as volume:
        files = [volume.path / str(number) for number in range(10)]
        for file in files:
            _copy(random, file)
        system.run("sync", *files)
        system.run("cmp", random, files[-1])
        used = volume.stats()["used_bytes"]
    return Row("copies", title, "copies", (Target(1.02, ceiling=True),)).add("vramfs", used / size)


def _write_until_full(source: Path, target: Path) -> int:
    with source.open("rb") as data, target.open("wb", buffering=0) as out:
        try:
            while (block := data.read(MIB)) and out.write(block) == len(block):
                pass
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    return target.stat().st_size


def _fit(folder: Path, packed_share: float, settings: Settings) -> Row:
    size = settings.scaled(GIB)
    length = int(0.9 * size / packed_share)
    log = _generate("genlog", length, folder / "long")
    with _mount(settings, "compress", size) as volume:
        written = _write_until_full(log, volume.path / "log")
        system.run("cmp", "-n", written, log, volume.path / "log")
    log.unlink()
    title = f"written of a {length / GIB:.3g} GiB log that packs to 0.9 of {size / GIB:g}G"
    return Row("fit", title, "%", (Target(100),)).add("vramfs", 100 * written / length)


def _churn(settings: Settings, mode: str) -> list[Row]:
    """The files would fill about three quarters of the volume, raw."""
    size, workers, steps = 96 * MIB, 4, settings.scaled(100_000)
    with _mount(settings, mode, size) as volume:
        system.run("env", "-C", volume.path, "hammer", "churn", workers, steps // workers)
        stranded = volume.stats()["stranded_bytes"]
        _write_until_full(Path("/dev/urandom"), volume.path / "filler")
        left = volume.stats()["free_bytes"]
        system.run("vramctl", "fsck", volume.path)
    title, tenth = f"{mode}: stranded after {steps:,} changes", (Target(10, ceiling=True),)
    return [
        Row(f"stranded-{mode}", title, "%", tenth).add("vramfs", 100 * stranded / size),
        Row(f"unusable-{mode}", f"{title}, at ENOSPC", "%", tenth).add("vramfs", 100 * left / size),
    ]


def measure(settings: Settings) -> list[Row]:
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        inputs = Inputs(
            _generate("genlog", settings.scaled(2 * GIB), tmpfs.path / "text"),
            _generate("genbytes", settings.scaled(GIB), tmpfs.path / "random"),
            _source_tar(tmpfs.path / "sources"),
        )
        rows = [row for mode in MODES[1:] for row in _streams(inputs, settings, mode)]
        log_size, *others = _packed_files(inputs, settings)
        rows += [log_size, *others, *_kernels(inputs.text, settings)]
        rows.append(_copies(inputs.random, settings))
        rows.append(_fit(tmpfs.path, log_size.median("vramfs") / 100, settings))
        return rows + [row for mode in MODES for row in _churn(settings, mode)]
