"""How soon a job stops after Ctrl-C or `cancel`, in the daemon and not only for its caller."""

import json
import random
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import system
from .results import Row, Target
from .settings import Settings
from .system import BenchError, Volume

# The job reads the log that many times, so that it is still running when it is stopped.
PASSES = 1000

JOBS: list[tuple[list[str], dict[str, Any]]] = [
    (["grep", "-c", "status=200"], {"op": "grep", "count": True, "pattern": "status=200"}),
    # A background job could not keep all the lines that vramctl streams.
    (["grep", "timeout"], {"op": "grep", "pattern": "absent"}),
    *((["hash", "-a", name], {"op": "hash", "algorithm": name}) for name in ("blake3", "xxh3")),
    *(
        (
            ["hash", "-a", "sha256", "--run-on", at],
            {"op": "hash", "algorithm": "sha256", "run-on": at},
        )
        for at in ("device", "host")
    ),
]


def _running(volume: Volume) -> list[dict[str, Any]]:
    jobs = json.loads(system.run("vramctl", "jobs", "--json", volume.path))["jobs"]
    return [job for job in jobs if job["operation"] != "jobs" and job["state"] == "running"]


def _await(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + system.DEADLINE
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"a job did not {what}")


def _let_run(volume: Volume) -> None:
    """Until it has full-sized rounds, and then to any point of one."""
    _await("start", lambda: any(job["done_bytes"] for job in _running(volume)))
    time.sleep(random.uniform(0.1, 0.2))


def _interrupt(volume: Volume, log: Path, words: list[str]) -> float:
    with subprocess.Popen(["vramctl", *words, *[log] * PASSES], stdout=subprocess.DEVNULL) as child:
        try:
            _let_run(volume)
        finally:
            started = time.perf_counter()
            child.send_signal(signal.SIGINT)
    _await("stop", lambda: not _running(volume))
    if child.returncode != -signal.SIGINT:
        raise BenchError(f"vramctl {words[0]} exited {child.returncode}, and not by Ctrl-C")
    return time.perf_counter() - started


def _cancel(volume: Volume, log: Path, request: dict[str, Any]) -> float:
    job = volume.path / ".vramfs/jobs/stopped"
    paths = [str(log.relative_to(volume.path))] * PASSES
    (job.parent / "pending/stopped.json").write_text(json.dumps({**request, "paths": paths}))
    _let_run(volume)
    started = time.perf_counter()
    (job / "cancel").write_text("\n")
    (job / "wait").read_bytes()
    seconds = time.perf_counter() - started
    state = json.loads((job / "status.json").read_text())["state"]
    if state != "cancelled":
        raise BenchError(f"a cancelled job ended as {state}")
    job.rmdir()
    return seconds


def measure(volume: Volume, log: Path, settings: Settings) -> list[Row]:
    """A sample is the slowest of the searches and hashes."""
    target = (Target(100, ceiling=True),)
    interrupted = Row("stop-interrupt", "grep or hash stops after Ctrl-C", "ms", target)
    cancelled = Row("stop-cancel", "grep or hash stops after cancel", "ms", target)
    # A shell has its background commands ignore Ctrl-C, which vramctl would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for _ in range(settings.repeat):
        interrupted.add("vramfs", max(_interrupt(volume, log, words) for words, _ in JOBS) * 1e3)
        cancelled.add("vramfs", max(_cancel(volume, log, request) for _, request in JOBS) * 1e3)
    return [interrupted, cancelled]
