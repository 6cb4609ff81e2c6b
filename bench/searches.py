"""Twenty searches that people run on logs, with their output to a file, beside ripgrep on tmpfs."""

import contextlib
import dataclasses
import random
import shlex
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import GIB, MIB, BenchError

FILES = 64  # the log is also kept as this many rotated files
IDS_PER_FILE = 16
STRINGS = 1000  # for -f
STEADY_SECONDS = 0.6  # a contender that has run this long is not repeated
AS_FAST = 0.9  # two commands that do the same work differ by this much from noise alone

IP = r"([0-9]{1,3}\.){3}[0-9]{1,3}"
UUID = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"


def _by_file(output: bytes) -> bytes:
    """ripgrep prints files in the order in which its threads finish them."""
    lines = output.splitlines(keepends=True)
    lines.sort(key=lambda line: line.partition(b":")[0])
    return b"".join(lines)


def _in_greps_colors(output: bytes) -> bytes:
    marked = output.replace(b"\33[0m\33[1m\33[31m", b"\33[01;31m\33[K")
    return marked.replace(b"\33[0m", b"\33[m\33[K")


@dataclasses.dataclass(frozen=True)
class Search:
    key: str
    ours: str  # grep's arguments, as a shell would take them
    theirs: str = ""  # ripgrep's, if they differ
    factor: float = 1
    # Applied to both answers, where the two programs word the same answer differently.
    normalize: Callable[[bytes], bytes] | None = None
    extended: str = ""  # the same search with -E, which it should keep up with


def _extended(key: str, flags: str, pattern: str, factor: float = 1) -> Search:
    theirs = f"-{flags} " if flags else ""
    return Search(key, f"-{flags}E '{pattern}' log", f"{theirs}'{pattern}' log", factor)


SEARCHES = [
    Search("rare", "timeout log"),
    Search("common", "status=404 log", factor=4),
    Search("ignore-case", "-i 'delete /CART' log"),
    Search("word", "-w 500 log"),
    Search("invert", "-v status=200 log"),
    Search("numbers", "-n POST log"),
    Search("first", "-m 1000 timeout log"),
    Search("context", "-C 3 timeout log"),
    Search("after", "-n -A 2 status=500 log"),
    Search("color", "--color=always status=404 log", normalize=_in_greps_colors),
    Search("strings", "-F -f strings log"),
    _extended("matches", "o", "users/[0-9]+", 4),
    _extended("alternation", "", "timeout|status=500|DELETE /api"),
    _extended("addresses", "o", IP),
    _extended("uuid", "", UUID),
    _extended("anchors", "", r"^2025-01-01T00:00:0.*curl/8\.5\.0$"),
    _extended("wide", "c", "[0-9]{3}.{20}500", 20),
    Search(
        "perl",
        r"-Pc 'status=5\d\d' log",
        r"-c 'status=5\d\d' log",
        extended="-Ec 'status=5[0-9][0-9]' log",
    ),
    Search("folder", "-rn status=500 rotated", "-n status=500 rotated", normalize=_by_file),
    Search(
        "names",
        "-rl 'request=[0-3]0' rotated",
        "-l 'request=[0-3]0' rotated",
        normalize=_by_file,
    ),
]


def _make_inputs(roots: list[Path], size: int) -> None:
    chance = random.Random(1)
    strings = "".join(f"/api/orders/{n} \n" for n in chance.sample(range(100_000), STRINGS))
    for root in roots:
        (root / "rotated").mkdir()
        (root / "strings").write_text(strings, encoding="ascii")
    for index in range(FILES):
        command = ["genlog", str(size // FILES), str(index + 1)]
        text = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        ids = (uuid.UUID(int=chance.getrandbits(128)) for _ in range(IDS_PER_FILE))
        text += "".join(f"retrying request={name}\n" for name in ids).encode()
        for root in roots:
            (root / "rotated" / f"log.{index}").write_bytes(text)
            with (root / "log").open("ab") as log:
                log.write(text)


@dataclasses.dataclass(frozen=True)
class Contender:
    program: str
    folder: Path
    output: Path

    def run(self, arguments: str) -> float:
        """Returns the seconds. Every search finds something, so any status but 0 is a failure."""
        self.output.unlink(missing_ok=True)
        words = shlex.split(f"{self.program} {arguments}")
        redirect = 'cd "$1" && shift && exec "$@" >"$0"'
        locale = {"LC_ALL": "C.UTF-8", "GREP_COLORS": "", "GREP_COLOR": ""}
        return system.timed("sh", "-c", redirect, self.output, self.folder, *words, env=locale)[0]

    def sample(self, arguments: str, most: int) -> list[float]:
        times: list[float] = []
        while len(times) < most and sum(times) < STEADY_SECONDS:
            times.append(self.run(arguments))
        return times


def _require_agreement(search: Search, ours: Contender, theirs: Contender) -> None:
    first, second = ours.output.read_bytes(), theirs.output.read_bytes()
    if search.normalize:
        first, second = search.normalize(first), search.normalize(second)
    if first != second:
        raise BenchError(f"grep {search.ours}: vramctl and ripgrep disagree")


def _compare(search: Search, ours: Contender, theirs: Contender, size: int, repeat: int) -> Row:
    targets = [Target(search.factor, "ripgrep")]
    times = {"ripgrep": theirs.sample(search.theirs or search.ours, repeat)}
    ours.run(search.ours)  # the first use of a kernel compiles it
    _require_agreement(search, ours, theirs)
    times["vramfs"] = ours.sample(search.ours, 2 * repeat + 1)
    if search.extended:
        targets.append(Target(AS_FAST, "with -E"))
        times["with -E"] = ours.sample(search.extended, 2 * repeat + 1)
    _require_agreement(search, ours, theirs)
    title = f"grep {search.ours}".replace("|", r"\|")  # a bar would end the table's cell
    speeds = {name: [size / seconds / 1e9 for seconds in times[name]] for name in times}
    return Row(f"search-{search.key}", title, "GB/s", tuple(targets), speeds)


def measure(settings: Settings) -> list[Row]:
    size = settings.scaled(GIB)
    with contextlib.ExitStack() as stack:
        tmpfs = stack.enter_context(system.directory("tmpfs", settings.tmpfs)).path
        volume = stack.enter_context(system.vramfs(2 * size + 16 * MIB, settings.options)).path
        _make_inputs([volume, tmpfs], size)
        ours = Contender("vramctl grep", volume, tmpfs / "ours")
        theirs = Contender("rg --no-config --no-ignore", tmpfs, tmpfs / "theirs")
        rows = [_compare(search, ours, theirs, size, settings.repeat) for search in SEARCHES]
    return rows
