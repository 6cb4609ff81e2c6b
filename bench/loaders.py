"""Stock model loaders on tmpfs, on a volume, and on a volume under `vramctl run`."""

import importlib.util
import json
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from . import gguf_model, system
from .results import Row, Target
from .settings import Settings
from .system import GIB, BenchError, Volume

RUN = ["vramctl", "run", "--"]
PLAIN = "without run"
MODELS = [sys.executable, "-m", "bench.torch_models"]

LLAMA = "llama-completion"
LLAMA_OPTIONS = (
    "-ngl 99 --mmap -fit off -fa off -c 256 -no-cnv -n 16 --temp 0 --ignore-eos "
    "--no-display-prompt --log-prefix --log-timestamps"
).split()
GGUF_LAYERS = 19  # which make 8.2 GiB


def _row(key: str, title: str, times_faster: float) -> Row:
    return Row(key, title, "s", (Target(round(1 / times_faster, 4), "tmpfs", ceiling=True),))


def _copy_files(source: Path, target: Path) -> None:
    files = [file for file in source.iterdir() if file.is_file()]
    system.in_parallel(lambda file: shutil.copyfile(file, target / file.name), files)


def _contenders(volume: Volume, tmpfs: Volume) -> list[tuple[str, list[str], Path]]:
    return [("vramfs", RUN, volume.path), (PLAIN, [], volume.path), ("tmpfs", [], tmpfs.path)]


def _torch_loaders(settings: Settings, volume: Volume, rows: list[Row], plain: Row) -> None:
    missing = [
        m for m in ("torch", "safetensors", "transformers") if not importlib.util.find_spec(m)
    ]
    if missing:
        print(f"\nThe Python loaders are not measured: {missing[0]} is not installed.")
        return
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        system.run(*MODELS, "make", volume.path, settings.shrink)
        _copy_files(volume.path, tmpfs.path)
        for name, prefix, folder in _contenders(volume, tmpfs):
            times = json.loads(system.run(*prefix, *MODELS, "load", folder, settings.repeat))
            for row in rows:
                row.samples[name] = times[row.key]
    plain.samples = {"vramfs": rows[0].samples[PLAIN], "tmpfs": rows[0].samples["tmpfs"]}


def _logged_at(log: str, words: str) -> float:
    """llama.cpp's lines start with minutes, seconds, milliseconds and microseconds."""
    found = re.search(rf"^(\d+)\.(\d+)\.(\d+)\.(\d+) .*{words}", log, re.M)
    if not found:
        raise BenchError(f"{LLAMA} did not log '{words}'")
    minutes, seconds, milliseconds, microseconds = map(int, found.groups())
    return minutes * 60 + seconds + milliseconds / 1e3 + microseconds / 1e6


def _run_llama(prefix: list[str], model: Path) -> tuple[float, float, bytes]:
    """Returns the load time that it prints, the part of that for the weights, and its text."""
    command = [*prefix, LLAMA, "-m", str(model), "-p", "", *LLAMA_OPTIONS]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=system.DEADLINE
    )
    log = done.stderr.decode(errors="replace")
    whole = re.search(r"load time = +([\d.]+) ms", log)
    if done.returncode or not whole or not done.stdout.strip():
        raise BenchError(f"{LLAMA} exited {done.returncode}: {log[-500:]}")
    weights = _logged_at(log, "constructing llama_context") - _logged_at(
        log, "loading model tensors"
    )
    return float(whole[1]) / 1e3, weights, done.stdout


def _llama(settings: Settings, volume: Volume, whole: Row, weights: Row) -> None:
    if not shutil.which(LLAMA):
        print(f"\nllama.cpp is not measured: {LLAMA} is not installed.")
        return
    with system.directory("tmpfs", settings.tmpfs) as tmpfs:
        gguf_model.write(tmpfs.path / "model.gguf", settings.scaled(GGUF_LAYERS))
        _copy_files(tmpfs.path, volume.path)
        *_, wanted = _run_llama([], tmpfs.path / "model.gguf")  # the driver compiles its kernels
        for name, prefix, folder in _contenders(volume, tmpfs) * settings.repeat:
            seconds, weight_seconds, text = _run_llama(prefix, folder / "model.gguf")
            if text != wanted:
                raise BenchError(f"{LLAMA} wrote another text for {name}")
            whole.add(name, seconds)
            weights.add(name, weight_seconds)


def _start_up() -> list[Row]:
    rows = []
    for name, command in {"true": ["true"], "python": [sys.executable, "-c", ""]}.items():
        delays = [system.timed(*RUN, *command)[0] - system.timed(*command)[0] for _ in range(50)]
        row = Row(
            f"run-start-{name}", f"`{name}` starts later by", "ms", (Target(2, ceiling=True),)
        )
        rows.append(row.add("vramfs", statistics.median(delays) * 1e3))
    return rows


def measure(settings: Settings) -> list[Row]:
    torch_rows = [
        _row("transformers", "transformers from_pretrained, 8B Llama, 15 GiB", 10),
        _row("load-then-move", 'safetensors load_file, then .to("cuda"), 4 GiB', 15),
        _row("load-to-cuda", 'safetensors load_file(device="cuda"), 4 GiB', 15),
        _row("torch-mmap", "torch.load(mmap=True), 4 GiB", 15),
        _row("torch-plain", "torch.load, 4 GiB", 1),
    ]
    plain = _row("transformers-plain", "from_pretrained with no `vramctl run`", 1 / 1.3)
    whole = _row("llama", "llama.cpp, 8.2 GiB, its load time", 5)
    weights = Row("llama-weights", "the part of that for the weights", "s")
    rows = [*torch_rows, plain, whole, weights, *_start_up()]
    with system.vramfs(system.MIB, settings.options) as volume:
        if volume.stats()["device_type"] != "gpu":
            print("\nModel loaders are not measured: the volume is not on a GPU.")
            return rows
    with system.vramfs(settings.scaled(24 * GIB) + 2 * GIB, settings.options) as volume:
        _torch_loaders(settings, volume, torch_rows, plain)
    with system.vramfs(settings.scaled(9 * GIB) + GIB, settings.options) as volume:
        _llama(settings, volume, whole, weights)
    return rows
