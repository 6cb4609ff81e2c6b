"""Archives and encoding of a web log, as whole commands, beside the usual tools on tmpfs."""

import dataclasses
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import images, system
from .results import Row, Target
from .settings import Settings
from .system import GIB, BenchError


@dataclasses.dataclass(frozen=True)
class Format:
    """The scripts get an archive as $0, and run where the log is or should go."""

    ending: str
    pack: str
    show: str  # prints the one member
    speed: tuple[Target, ...] = ()
    size: tuple[Target, ...] = ()
    extraction: tuple[Target, ...] = ()
    quick: bool = False  # the tool gets the whole log


def _size(factor: float) -> tuple[Target, ...]:
    return (Target(factor, "tool", ceiling=True),)


def _tar(pack: str, unpack: str) -> tuple[str, str]:
    return f'tar c log | {pack} >"$0"', f'{unpack} <"$0" | tar xO'


FORMATS = [
    Format("zip", 'zip -q1 "$0" log', 'unzip -p "$0"', (Target(10),), _size(1.1), (Target(10),)),
    Format("tar.gz", *_tar("gzip -1", "gzip -d"), (Target(10),), _size(1.1)),
    Format("tar.lz4", *_tar("lz4 -1", "lz4 -d"), (Target(25),), _size(1.15), (Target(50),)),
    Format(
        "tar.zst",
        *_tar("zstd -1 -T0", "zstd -d"),
        (Target(15),),
        _size(1.1),
        (Target(20),),
        quick=True,
    ),
    Format("tar", 'tar cf "$0" log', 'tar xOf "$0"', quick=True),
]
CODECS = {"base64": "base64", "hex": "basenc --base16"}


@dataclasses.dataclass(frozen=True)
class Place:
    """A directory that holds a file `log`. Every rate there is in bytes of that."""

    contender: str
    path: Path
    repeat: int

    def percent(self, file: Path) -> float:
        return 100 * file.stat().st_size / (self.path / "log").stat().st_size

    def time(self, row: Row, output: Path, command: Sequence[object]) -> None:
        """Leaves the last output. A first run of ours is off the clock: it compiles kernels."""
        for turn in range(0 if self.contender == "vramfs" else 1, self.repeat + 1):
            _clear(output)
            seconds, _ = system.timed(*command)
            if turn:
                row.add(self.contender, (self.path / "log").stat().st_size / seconds / 1e9)
            if turn and seconds > 1:  # long enough to be steady
                break

    def script(self, text: str, *arguments: Path) -> list[object]:
        return ["env", "-C", self.path, "bash", "-o", "pipefail", "-c", text, *arguments]


def _clear(path: Path) -> None:
    """Removes a file, or empties a directory."""
    if path.is_dir():
        shutil.rmtree(path)
        path.mkdir()
    else:
        path.unlink(missing_ok=True)


def _coding(ours: Place, theirs: Place, codec: str, columns: int) -> list[Row]:
    key, title = (f"{codec}-wrapped", f"{codec}, wrapped") if columns else (codec, codec)
    encode = Row(f"encode-{key}", f"encode {title}", "GB/s", (Target(200),))
    decode = Row(f"decode-{key}", f"decode {title}", "GB/s", (Target(200),))
    for row, operation, flag, source, result in (
        (encode, "encode", f"-w{columns}", "log", "text"),
        (decode, "decode", "-d", "text", "back"),
    ):
        files = ours.path / source, ours.path / result
        ours.time(row, files[1], ["vramctl", operation, f"-w{columns}", codec, *files])
        script = theirs.script(f"{CODECS[codec]} {flag} {source} >{result}")
        theirs.time(row, theirs.path / result, script)
    # The tool's text ends sooner, and there has pads and a line end of its own.
    shared = (theirs.path / "text").stat().st_size - 6
    system.run("cmp", "-n", shared, ours.path / "text", theirs.path / "text")
    _require_log(ours, ours.path / "back")
    for place in ours, theirs:
        _clear(place.path / "text")
        _clear(place.path / "back")
    return [encode, decode]


def _require_log(ours: Place, file: Path) -> None:
    lines = system.run("vramctl", "hash", "--untagged", ours.path / "log", file).splitlines()
    if len({line.split()[0] for line in lines}) != 1:
        raise BenchError(f"{file} differs from the log")


def _extraction(ours: Place, theirs: Place, kind: Format, name: str) -> Row:
    row = Row(f"extract-{kind.ending}", f"extract our own {kind.ending}", "GB/s", kind.extraction)
    tree, back = ours.path / "tree", theirs.path / "back"
    tree.mkdir(exist_ok=True)
    ours.time(row, tree, ["vramctl", "extract", ours.path / name, "-C", tree])
    theirs.time(row, back, theirs.script(f"{kind.show} >back", theirs.path / name))
    found = list(tree.rglob("log"))
    if len(found) != 1:
        raise BenchError(f"{row.title}: found {len(found)} logs")
    _require_log(ours, found[0])
    _clear(tree)
    _clear(back)
    return row


def _archive(ours: Place, theirs: Place, kind: Format) -> list[Row]:
    name = f"out.{kind.ending}"
    speed = Row(f"archive-{kind.ending}", f"archive as {kind.ending}", "GB/s", kind.speed)
    ours.time(speed, ours.path / name, ["vramctl", "archive", ours.path / name, ours.path / "log"])
    theirs.time(speed, theirs.path / name, theirs.script(kind.pack, theirs.path / name))
    key = (
        "size-plain-tar" if kind.ending == "tar" else f"size-{kind.ending}"
    )  # packing has size-tar
    size = Row(key, f"size of the {kind.ending}", "%", kind.size)
    rows = [speed, size, _extraction(ours, theirs, kind, name)]
    for place in ours, theirs:
        size.add(place.contender, place.percent(place.path / name))
    _clear(theirs.path / name)
    return rows


def _verify_archive(ours: Place, kind: Format) -> None:
    """Has the usual tool read what _archive() left."""
    archive = ours.path / f"out.{kind.ending}"
    system.run(*ours.script(f"{kind.show} | cmp - log", archive))
    _clear(archive)


def _stock_zstd(ours: Place, theirs: Place) -> Row:
    row = Row("extract-stock", "extract a stock, one-frame tar.zst", "GB/s", (Target(1, "tool"),))
    system.run(*theirs.script("tar c log | zstd -1 -T0 >stock.tar.zst"))
    shutil.copy(theirs.path / "stock.tar.zst", ours.path)
    for place, script in (
        (ours, "vramctl extract stock.tar.zst -C tree"),
        (theirs, "zstd -dc stock.tar.zst | tar x -C tree"),
    ):
        (place.path / "tree").mkdir(exist_ok=True)
        place.time(row, place.path / "tree", place.script(script))
    _require_log(ours, ours.path / "tree/log")
    for place in ours, theirs:
        _clear(place.path / "tree")
        _clear(place.path / "stock.tar.zst")
    return row


def _single_file(ours: Place) -> list[Row]:
    log, packed, back = (ours.path / name for name in ("log", "log.zst", "back"))
    rows = [
        Row("compress", "`compress` as zstd", "GB/s"),
        Row("decompress", "`decompress` that", "GB/s"),
        Row("grep-compressed", "`grep --decompress -c` in that", "GB/s", (Target(20),)),
    ]
    ours.time(rows[0], packed, ["vramctl", "compress", "-k", log])
    ours.time(rows[1], back, ["vramctl", "decompress", "-o", back, packed])
    _require_log(ours, back)
    count = ["vramctl", "grep", "--decompress", "-c", "status=404"]
    ours.time(rows[2], back, [*count, packed])
    if system.run(*count, packed) != system.run(*count, log):
        raise BenchError("grep counted differently in the compressed log")
    _clear(packed)
    return rows


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(2 * GIB)
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        log = tmpfs.path / "log"
        with log.open("wb") as out:
            subprocess.run(["genlog", str(size)], stdout=out, check=True)
        whole, part = (Place("tool", tmpfs.path / name, settings.repeat) for name in ("", "part"))
        part.path.mkdir()
        with log.open("rb") as source:
            (part.path / "log").write_bytes(source.read(size // 16))
        with system.vramfs(size * 9 // 2, settings.options) as volume:
            shutil.copyfile(log, volume.path / "log")
            ours = Place("vramfs", volume.path, settings.repeat)
            rows = []
            for kind in FORMATS:
                rows += _archive(ours, whole if kind.quick else part, kind)
            system.in_parallel(lambda kind: _verify_archive(ours, kind), FORMATS)
            rows += [_stock_zstd(ours, whole), *_single_file(ours)]
            for codec in CODECS:
                rows += _coding(ours, part, codec, 0) + _coding(ours, part, codec, 76)
        return rows + images.measure(settings, log)
