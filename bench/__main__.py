"""Measures vramfs beside tmpfs and any other mount, and prints a table and JSON."""

import argparse
import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

from . import (
    archives,
    backing,
    compressed_logs,
    footprint,
    jobs,
    library,
    loaders,
    mappings,
    packing,
    results,
)
from . import scaling, searches, system, transfers
from .settings import Settings

PARTS = {
    "transfers": transfers.measure,
    "footprint": footprint.measure,
    "jobs": jobs.measure,
    "searches": searches.measure,
    "compressed-logs": compressed_logs.measure,
    "packing": packing.measure,
    "archives": archives.measure,
    "loaders": loaders.measure,
    "mappings": mappings.measure,
    "backing": backing.measure,
    "scaling": scaling.measure,
    "library": library.measure,  # last, since CUDA stays in this process
}


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path or name in ("", "vramfs", "tmpfs"):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a new name and a path, as in Overv=/mnt/o"
        )
    return name, Path(path)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add(
        "--mount",
        type=_named_path,
        action="append",
        default=[],
        metavar="NAME=DIR",
        help="another mount to measure; the targets know the name Overv",
    )
    add("--tmpfs", type=Path, default=Path("/dev/shm"), metavar="DIR", help="default: /dev/shm")
    add("--disk", type=Path, default=Path("/var/tmp"), metavar="DIR", help="default: /var/tmp")
    add("-o", "--options", default="", help="mount options for vramfs, such as device=1")
    add("--only", choices=PARTS, action="append", help="run just this part")
    add("--repeat", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    add("--shrink", type=int, default=1, choices=[1, 2, 4, 8, 16], help="divide all sizes by this")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def _machine(settings: Settings) -> dict[str, Any]:
    with system.vramfs(system.MIB, settings.options) as volume:
        stats = volume.stats()
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "device": stats["device"],
        "device_type": stats["device_type"],
        "processor": f"{os.cpu_count()} x {models[0] if models else platform.machine()}",
        "linux": platform.release(),
    }


def main() -> None:
    arguments = _arguments()
    options = ["-o", arguments.options] if arguments.options else []
    mounts = dict(arguments.mount)
    settings = Settings(
        options, arguments.tmpfs, arguments.disk, mounts, arguments.repeat, arguments.shrink
    )
    machine = _machine(settings)
    print("{device} ({device_type}), {processor}, Linux {linux}".format(**machine), flush=True)
    if machine["device_type"] != "gpu":
        print("This is not a GPU: the figures measure the processor.")
    rows = []
    for name in dict.fromkeys(arguments.only or PARTS):
        part = PARTS[name](settings)
        if part:
            print(f"\n{results.table(part)}", flush=True)
        rows += part
        results.require_distinct_keys(rows)
        if arguments.json:  # after each part, since a later one may fail
            document = {**machine, "shrink": settings.shrink, "rows": [r.to_json() for r in rows]}
            arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (system.BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
