"""Archives and encoding of a web log, as whole commands, beside the usual tools on tmpfs."""

import dataclasses
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import images, system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError


@dataclasses.dataclass(frozen=True)
class Format:
    """The scripts get an archive as $0, and run where the log is or should go."""

    ending: str
    pack: str
    show: str  # prints the one member
    speed: tuple[Target, ...] = ()
    size: tuple[Target, ...] = ()
    extraction: tuple[Target, ...] = ()


def _size(factor: float) -> tuple[Target, ...]:
    return (Target(factor, "tool", ceiling=True),)


def _tar(pack: str, unpack: str) -> tuple[str, str]:
    return f'tar c log | {pack} >"$0"', f'{unpack} <"$0" | tar xO'


FORMATS = [
    Format("zip", 'zip -q1 "$0" log', 'unzip -p "$0"', (Target(10),), _size(1.1), (Target(10),)),
    Format("tar.gz", *_tar("gzip -1", "gzip -d"), (Target(10),), _size(1.1)),
    Format("tar.lz4", *_tar("lz4 -1", "lz4 -d"), (Target(25),), _size(1.15), (Target(50),)),
    Format("tar.zst", *_tar("zstd -1 -T0", "zstd -d"), (Target(0.9, "tool"),), _size(1.01)),
    Format("tar", 'tar cf "$0" log', 'tar xOf "$0"'),
]
CODECS = {"base64": "base64", "hex": "basenc --base16"}


@dataclasses.dataclass(frozen=True)
class Bench:
    """Both directories hold the same file `log`, and every rate is in bytes of that."""

    ours: Path
    theirs: Path
    size: int
    repeat: int

    def time(self, row: Row, contender: str, output: Path, command: Sequence[object]) -> None:
        """Leaves the last output. A first run of ours is off the clock: it compiles kernels."""
        for turn in range(0 if contender == "vramfs" else 1, self.repeat + 1):
            _clear(output)
            seconds, _ = system.timed(*command)
            if turn:
                row.add(contender, self.size / seconds / 1e9)
            if turn and seconds > 1:  # long enough to be steady
                break

    def script(self, text: str, *arguments: Path) -> list[object]:
        return ["env", "-C", self.theirs, "bash", "-o", "pipefail", "-c", text, *arguments]


def _clear(path: Path) -> None:
    """Removes a file, or empties a directory."""
    if path.is_dir():
        shutil.rmtree(path)
        path.mkdir()
    else:
        path.unlink(missing_ok=True)


def _coding(bench: Bench, codec: str, columns: int) -> list[Row]:
    key, title = (f"{codec}-wrapped", f"{codec}, wrapped") if columns else (codec, codec)
    encode = Row(f"encode-{key}", f"encode {title}", "GB/s", (Target(200),))
    decode = Row(f"decode-{key}", f"decode {title}", "GB/s", (Target(200),))
    for row, operation, flag, source, result in (
        (encode, "encode", f"-w{columns}", "log", "text"),
        (decode, "decode", "-d", "text", "back"),
    ):
        ours, theirs = bench.ours / result, bench.theirs / result
        command = ["vramctl", operation, f"-w{columns}", codec, bench.ours / source, ours]
        bench.time(row, "vramfs", ours, command)
        bench.time(row, "tool", theirs, bench.script(f"{CODECS[codec]} {flag} {source} >{result}"))
        system.run("cmp", ours, theirs)
    for name in "text", "back":
        _clear(bench.ours / name)
        _clear(bench.theirs / name)
    return [encode, decode]


def _extraction(bench: Bench, kind: Format, ours: Path, theirs: Path) -> Row:
    row = Row(f"extract-{kind.ending}", f"extract our own {kind.ending}", "GB/s", kind.extraction)
    tree, back = bench.ours / "tree", bench.theirs / "back"
    tree.mkdir(exist_ok=True)
    bench.time(row, "vramfs", tree, ["vramctl", "extract", ours, "-C", tree])
    bench.time(row, "tool", back, bench.script(f"{kind.show} >back", theirs))
    found = list(tree.rglob("log"))
    if len(found) != 1:
        raise BenchError(f"{row.title}: found {len(found)} logs")
    system.run("cmp", found[0], back)
    _clear(tree)
    _clear(back)
    return row


def _archive(bench: Bench, kind: Format) -> list[Row]:
    ours, theirs = (place / f"out.{kind.ending}" for place in (bench.ours, bench.theirs))
    speed = Row(f"archive-{kind.ending}", f"archive as {kind.ending}", "GB/s", kind.speed)
    bench.time(speed, "vramfs", ours, ["vramctl", "archive", ours, bench.ours / "log"])
    bench.time(speed, "tool", theirs, bench.script(kind.pack, theirs))
    system.run(*bench.script(f"{kind.show} | cmp - log", ours))
    size = Row(f"size-{kind.ending}", f"size of the {kind.ending}", "MiB", kind.size)
    size.add("vramfs", ours.stat().st_size / MIB).add("tool", theirs.stat().st_size / MIB)
    rows = [speed, size, _extraction(bench, kind, ours, theirs)]
    _clear(ours)
    _clear(theirs)
    return rows


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(2 * GIB)
    with (
        system.directory("tmpfs", settings.tmpfs) as tmpfs,
        system.vramfs(size * 9 // 2, settings.options) as volume,
    ):
        with (tmpfs.path / "log").open("wb") as out:
            subprocess.run(["genlog", str(size)], stdout=out, check=True)
        shutil.copyfile(tmpfs.path / "log", volume.path / "log")
        bench = Bench(volume.path, tmpfs.path, size, settings.repeat)
        rows = [row for kind in FORMATS for row in _archive(bench, kind)]
        for codec in CODECS:
            rows += _coding(bench, codec, 0) + _coding(bench, codec, 76)
    return rows + images.measure(settings, size)
