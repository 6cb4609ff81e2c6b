"""grep and hash, as whole commands, beside the usual tools on tmpfs."""

import contextlib
import dataclasses
import os
import shutil
import subprocess
import time
from pathlib import Path

from . import stopping, system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError

# Long enough for a card to lower its clocks.
COOLING_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class Work:
    key: str
    title: str
    ours: list[str]  # vramctl's arguments, less the path
    peer: str
    theirs: list[str]
    targets: tuple[Target, ...]
    slow: bool = False  # the peer gets a sixteenth of the log, which is that part over and over


def _count(key: str, title: str, flag: str, pattern: str, *targets: Target) -> Work:
    theirs = ["rg", "-c", "--include-zero", *(["-F"] if flag == "-F" else []), pattern]
    return Work(
        key,
        f"count: {title}",
        ["grep", "-c", flag, pattern],
        "ripgrep",
        theirs,
        targets,
        flag != "-F",
    )


def _hash(algorithm: str, theirs: list[str], *targets: Target) -> Work:
    return Work(algorithm, algorithm, ["hash", "-a", algorithm], "tool", theirs, targets)


LITERAL, REGEX = (Target(1000), Target(100, "ripgrep")), Target(200)
LOG_WORK = [
    _count("rare", "rare literal", "-F", "timeout", *LITERAL),
    _count("frequent", "literal on most lines", "-F", "status=200", *LITERAL),
    _count("regex", "regex", "-E", "POST /api/[a-z]+/[0-9]+ status=5[0-9]{2}", REGEX),
    _count("alternation", "alternation", "-E", "timeout|status=500|DELETE|okhttp", REGEX),
    _count("no-literal", "regex with no literal", "-E", "[0-9]{5} [a-z]{6}.[45][0-9]{2}", REGEX),
    _hash("blake3", ["b3sum"], Target(300)),
    _hash("crc32c", ["rhash", "--printf=%{crc32c}"], Target(300)),
    _hash("xxh3", ["xxhsum", "-H3", "--tag"], Target(100)),
]
ONE_SHA256 = dataclasses.replace(
    _hash("sha256", ["openssl", "dgst", "-sha256", "-r"], Target(0.9, "tool")),
    title="sha256 of one file",
)


def _answers(output: str) -> list[str]:
    """Counts, digests or base names, whichever way the tool frames them."""
    lines = [line.rpartition(" = ")[2] for line in output.splitlines()]
    return sorted(os.path.basename(line.split()[0]) for line in lines)


@dataclasses.dataclass
class Pair:
    """The same input on vramfs and on tmpfs."""

    ours: Path
    theirs: Path
    size: int
    copies: int = 1  # how many times ours holds theirs


def _compare(work: Work, pair: Pair, settings: Settings) -> list[Row]:
    """The first run comes after a pause, and is the cold figure."""
    warm = Row(work.key, work.title, "GB/s", work.targets)
    cold = Row(f"{work.key}-cold", f"{work.title}, cold", "GB/s")
    expected = None
    for _ in range(settings.repeat):
        seconds, output = system.timed(*work.theirs, pair.theirs, statuses=(0, 1))
        warm.add(work.peer, pair.size / pair.copies / seconds / 1e9)
        expected = _answers(output if pair.copies == 1 else str(int(output) * pair.copies))
        if seconds > 1:  # long enough to be steady
            break
    time.sleep(COOLING_SECONDS / settings.shrink)
    for turn in range(1 + 2 * settings.repeat):
        seconds, output = system.timed("vramctl", *work.ours, pair.ours, statuses=(0, 1))
        (warm if turn else cold).add("vramfs", pair.size / seconds / 1e9)
        if not expected or _answers(output) != expected:
            raise BenchError(f"{work.title}: vramctl and {work.theirs[0]} disagree")
        if turn and seconds > 1:
            break
    return [warm, cold]


def _make_logs(log: Pair, part: Pair) -> None:
    with part.theirs.open("wb") as out:
        subprocess.run(["genlog", str(part.size)], stdout=out, check=True)
    contents = part.theirs.read_bytes()
    part.ours.write_bytes(contents)

    def write(path: Path) -> None:
        with path.open("wb") as out:
            for _ in range(log.size // part.size):
                out.write(contents)

    system.in_parallel(write, [log.ours, log.theirs])


def _make_tree(pair: Pair, log: Path, file_bytes: int) -> None:
    """Cuts the start of the log into files, a thousand to a directory."""

    def fill(root: Path) -> None:
        with log.open("rb") as source:
            for index in range(pair.size // file_bytes):
                if index % 1000 == 0:
                    (root / str(index // 1000)).mkdir(parents=True)
                (root / str(index // 1000) / str(index)).write_bytes(source.read(file_bytes))

    system.in_parallel(fill, [pair.ours, pair.theirs])


def _trees(log: Pair, settings: Settings) -> list[Row]:
    listing = ["grep", "-rlF", "timeout"], "ripgrep", ["rg", "-lF", "timeout"]
    on_all_cores = f'find "$0" -type f -print0 | xargs -0 -n 32 -P {os.cpu_count()} sha256sum'
    summing = ["hash", "-r", "-a", "sha256"], "tool", ["sh", "-c", on_all_cores]
    rows = []
    for key, title, count, file_bytes, (ours, peer, theirs), target in (
        ("list", "-rl", 100_000, 16 << 10, listing, Target(3, "ripgrep")),
        ("sha256-many", "sha256", 16_384, 256 << 10, summing, Target(50)),
    ):
        count = settings.scaled(count)
        tree = Pair(log.ours.with_name(key), log.theirs.with_name(key), count * file_bytes)
        _make_tree(tree, log.theirs, file_bytes)
        title = f"{title} over {count:,} files of {file_bytes >> 10} KiB"
        rows += _compare(Work(key, title, ours, peer, theirs, (target,)), tree, settings)
        shutil.rmtree(tree.theirs)
    return rows


def _tiny_jobs(folder: Path) -> list[Row]:
    """For a volume that has only just been mounted."""
    file = folder / "tiny"
    file.write_text("status=500\n", encoding="ascii")
    first = Row("first-job", "the first job after mounting", "ms", (Target(1000, ceiling=True),))
    later = Row("tiny-job", "a job on a tiny file", "ms", (Target(3, ceiling=True),))
    for turn in range(22):
        seconds, output = system.timed("vramctl", "grep", "-c", "status=5", file)
        (later if turn else first).add("vramfs", seconds * 1e3)
        if output != "1\n":
            raise BenchError(f"counted {output!r} in a file with one such line")
    return [first, later]


def _reads_beside_jobs(log: Pair, seconds: float) -> Row:
    """Only reads that had to wait would show, so they are spaced out to sample time evenly."""
    loop = 'while vramctl hash -a blake3 "$0" && vramctl grep -cE "s=[45]..$|ms=9" "$0"; do :; done'
    times = []
    with (
        subprocess.Popen(["sh", "-c", loop, log.ours], stdout=subprocess.DEVNULL) as jobs,
        log.ours.open("rb", buffering=0) as ours,
        log.theirs.open("rb") as theirs,
    ):
        try:
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                time.sleep(0.002)
                offset = int.from_bytes(os.urandom(6), "little") % (log.size // 4096) * 4096
                started = time.perf_counter()
                block = os.pread(ours.fileno(), 4096, offset)
                times.append(time.perf_counter() - started)
                if block != os.pread(theirs.fileno(), 4096, offset) or jobs.poll() is not None:
                    raise BenchError("a read beside a job was wrong, or the job failed")
        finally:
            jobs.terminate()
    row = Row("read-beside", "4 KiB read beside jobs, 99%", "ms", (Target(20, ceiling=True),))
    return row.add("vramfs", sorted(times)[len(times) * 99 // 100] * 1e3)


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(16 * GIB)
    with contextlib.ExitStack() as stack:
        tmpfs = stack.enter_context(system.directory("tmpfs", settings.tmpfs))
        volume = stack.enter_context(system.vramfs(size * 3 // 2 + MIB, settings.options))
        rows = _tiny_jobs(volume.path)
        log = Pair(volume.path / "log", tmpfs.path / "log", size)
        part = Pair(volume.path / "part", tmpfs.path / "part", size // 16)
        _make_logs(log, part)
        for work in LOG_WORK:
            pair = Pair(log.ours, part.theirs, size, 16) if work.slow else log
            rows += _compare(work, pair, settings)
        rows += _compare(ONE_SHA256, part, settings)
        rows += _trees(log, settings)
        rows.append(_reads_beside_jobs(log, 3 / settings.shrink))
        rows += stopping.measure(volume, log.ours, settings)
    return rows
