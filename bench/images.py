"""Saving a web log to an image on tmpfs, and loading it."""

import shutil
from pathlib import Path

from . import system
from .results import Row, Target
from .settings import Settings
from .system import MIB, Volume

SPEED = (Target(2),)
MEMORY = (Target(256, ceiling=True),)


def _resident_mib(volume: Volume, field: str) -> float:
    lines = Path(f"/proc/{volume.stats()['pid']}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / MIB


def _save(volume: Volume, size: int, repeat: int) -> list[Row]:
    """The first save is off the clock: it compiles kernels."""
    speed = Row("image-save", "save an image", "GB/s", SPEED)
    memory = Row("image-save-memory", "extra host memory to save", "MiB", MEMORY)
    before = _resident_mib(volume, "VmRSS")
    Path(f"/proc/{volume.stats()['pid']}/clear_refs").write_text("5")  # forgets the peak
    system.run("vramctl", "save", volume.path)
    for _ in range(repeat):
        speed.add("vramfs", size / system.timed("vramctl", "save", volume.path)[0] / 1e9)
    return [speed, memory.add("vramfs", _resident_mib(volume, "VmHWM") - before)]


def measure(settings: Settings, log: Path) -> list[Row]:
    """A load is what a mount takes beyond one with no image."""
    size = log.stat().st_size
    speed = Row("image-load", "load an image", "GB/s", SPEED)
    memory = Row("image-load-memory", "extra host memory to load", "MiB", MEMORY)
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        options = [*settings.options, "--image", str(tmpfs.path / "image")]
        with system.vramfs(size + MIB, options) as empty:
            bare_peak = _resident_mib(empty, "VmHWM")
            shutil.copyfile(log, empty.path / "log")
            digest = system.run("vramctl", "hash", empty.path / "log").split()[-1]
            rows = _save(empty, size, settings.repeat)
        for _ in range(settings.repeat):
            with system.vramfs(size + MIB, [*settings.options, "-o", "ro"]) as bare:
                pass
            with system.vramfs(size + MIB, [*options, "-o", "ro"]) as volume:
                memory.add("vramfs", _resident_mib(volume, "VmHWM") - bare_peak)
                if system.run("vramctl", "hash", volume.path / "log").split()[-1] != digest:
                    raise system.BenchError("the loaded log differs from the saved one")
            # Where mounts vary by more than the load takes, the whole mount counts.
            extra = volume.mount_seconds - bare.mount_seconds
            speed.add("vramfs", size / (extra if extra > 0 else volume.mount_seconds) / 1e9)
    return [*rows, speed, memory]
