"""grep --decompress over rotated logs that the stock tools compressed, beside rg -z on tmpfs."""

import shutil
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError

FILES = 32
COMPRESSORS = {"gz": "gzip", "zst": "zstd"}
SEARCHES = {"count": ["-c", "timeout"], "lines": ["-n", "status=500"]}


def _make_log(index: int, size: int, ours: Path, theirs: Path) -> None:
    plain = theirs / f"app.log.{index}"
    system.run("sh", "-c", 'genlog "$1" "$2" >"$0"', plain, size, index + 1)
    for ending, program in COMPRESSORS.items():
        name = f"{ending}/{plain.name}.{ending}"
        system.run("sh", "-c", '"$0" -c "$1" >"$2"', program, plain, theirs / name)
        shutil.copyfile(theirs / name, ours / name)
    plain.unlink()


def _make_logs(size: int, ours: Path, theirs: Path) -> None:
    for ending in COMPRESSORS:
        (ours / ending).mkdir()
        (theirs / ending).mkdir()
    system.in_parallel(lambda i: _make_log(i, size // FILES, ours, theirs), range(FILES))


def _search(command: list[str], folder: Path) -> tuple[float, list[str]]:
    """ripgrep prints files in any order, and leaves out counts of 0."""
    seconds, output = system.timed(*command, folder)
    lines = output.replace(f"{folder}/", "").splitlines()
    return seconds, sorted(line for line in lines if not line.endswith(":0"))


def _compare(row: Row, words: list[str], ours: Path, theirs: Path, size: int) -> None:
    their_seconds, expected = _search(["rg", "-z", *words], theirs)
    our_seconds, found = _search(["vramctl", "grep", "--decompress", "-r", *words], ours)
    if not expected or found != expected:
        raise BenchError(f"{row.title}: vramctl and rg disagree")
    row.add("vramfs", size / our_seconds / 1e9).add("ripgrep", size / their_seconds / 1e9)


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(GIB)
    rows = []
    with (
        system.directory("tmpfs", settings.tmpfs) as tmpfs,
        system.vramfs(size + 64 * MIB, settings.options) as volume,
    ):
        _make_logs(size, volume.path, tmpfs.path)
        for ending in COMPRESSORS:
            for key, words in SEARCHES.items():
                title = f"--decompress {' '.join(words)}, {FILES} stock .{ending} files"
                row = Row(f"decompress-{ending}-{key}", title, "GB/s", (Target(1.5, "ripgrep"),))
                for _ in range(settings.repeat):
                    _compare(row, words, volume.path / ending, tmpfs.path / ending, size)
                rows.append(row)
    return rows
