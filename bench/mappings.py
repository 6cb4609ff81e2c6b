"""One copy of a model for several programs: how fast it is mapped, and what it takes and gives."""

import contextlib
import importlib.util
import json
import math
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import system
from .results import Row, Target
from .settings import Settings
from .system import MIB, BenchError, Volume

SHARE = ["vramctl", "run", "--share", "--"]
MODELS = [sys.executable, "-m", "bench.torch_models"]
SERVERS = [sys.executable, "-m", "bench.torch_servers"]
PRIVATE = "private load"
SERVER_COUNT = 4
TURNS = 6
CARD_BYTES = 24 << 30

# Of the Llama that torch_models.py makes.
LAYERS = 32
LAYER_BYTES = 436_224_000
OTHER_BYTES = 2_101_354_496


class Server:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def answer(self) -> dict[str, Any]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"a server exited with {self.process.wait()}")
        figures: dict[str, Any] = json.loads(line)
        return figures

    def await_shared(self) -> float:
        """Returns the seconds that its load took."""
        figures = self.answer()
        if figures["private_bytes"] > 16 * MIB:
            raise BenchError(f"a server has {figures['private_bytes']} bytes of tensors of its own")
        return float(figures["seconds"])

    def ask(self) -> None:
        print(file=self.process.stdin, flush=True)

    def generate(self) -> dict[str, Any]:
        self.ask()
        return self.answer()


@contextlib.contextmanager
def _server(prefix: list[str], folder: Path) -> Iterator[Server]:
    """It is always ended with SIGKILL."""
    command = [*prefix, *SERVERS, "serve", str(folder)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def _model_bytes(layers: int) -> int:
    return OTHER_BYTES + layers * LAYER_BYTES


@contextlib.contextmanager
def _volume_with_model(settings: Settings, layers: int) -> Iterator[Volume]:
    """The volume has just the room for the model."""
    size = _model_bytes(layers) + _model_bytes(layers) // 1000 + 4 * MIB
    with system.vramfs(size, settings.options) as volume:
        with system.directory("tmpfs", settings.tmpfs) as tmpfs:
            system.run(*MODELS, "make-llama", volume.path, layers, tmpfs.path)
        yield volume


def _move_back(volume: Volume) -> None:
    """A file that is written to leaves its export."""
    for path in volume.path.glob("*.safetensors"):
        with path.open("r+b", buffering=0) as file:
            first = file.read(1)
            file.seek(0)
            file.write(first)
    if volume.stats()["exported_bytes"]:
        raise BenchError("the model did not leave its exports")


def _map(settings: Settings, volume: Volume) -> list[Row]:
    rows = [
        Row(key, title, "ms", (Target(most, ceiling=True),))
        for key, title, most in [
            ("map-first", "map a sharded 15 GiB model, the first time", 100),
            ("map-again", "map it again, in another process", 20),
        ]
    ]
    for _ in range(settings.repeat):
        _move_back(volume)
        for row in rows:
            row.add("vramfs", json.loads(system.run(*SERVERS, "map", volume.path))["seconds"] * 1e3)
    return rows


def _serve(settings: Settings, volume: Volume, layers: int, used_before: int) -> list[Row]:
    memory = Row(
        "map-memory",
        "four servers and the volume, less what the servers need with no weights",
        "x the model",
        (Target(1.05, ceiling=True),),
    )
    rate = Row("map-tokens", "a server, with the same logits", "tokens/s", (Target(0.98, PRIVATE),))
    restart = Row("map-restart", "weights ready after `kill -9`", "s", (Target(0.3, ceiling=True),))

    idle = system.device_memory("used")
    with contextlib.ExitStack() as stack:
        private = stack.enter_context(_server([], volume.path))
        private.answer()
        logits = private.generate()["logits"]
        private_bytes = system.device_memory("used") - idle
        own_bytes = private_bytes - _model_bytes(layers)

        servers = [stack.enter_context(_server(SHARE, volume.path)) for _ in range(SERVER_COUNT)]
        for server in servers:
            server.await_shared()
            server.ask()
        answers = [server.answer() for server in servers]
        taken = (
            system.device_memory("used") - used_before - private_bytes - SERVER_COUNT * own_bytes
        )
        memory.add("vramfs", taken / _model_bytes(layers))
        # The rate depends on the processor, whose speed drifts. So two servers take turns.
        for _ in range(TURNS * settings.repeat):
            rate.add(PRIVATE, private.generate()["rate"])
            answers.append(servers[0].generate())
            rate.add("vramfs", answers[-1]["rate"])
    if any(answer["logits"] != logits for answer in answers):
        raise BenchError("a server's logits differ from those of a private load")

    for _ in range(settings.repeat):
        with _server(SHARE, volume.path) as server:
            restart.add("vramfs", server.await_shared())
    return [memory, rate, restart]


def _large_model(settings: Settings) -> Row:
    row = Row(
        "map-large", "a model that is copied in, loads and runs", "% of free memory", (Target(70),)
    )
    # Another volume takes the rest of a larger card, since making its model would take minutes.
    with system.vramfs(max(system.device_memory("free") - CARD_BYTES, MIB), settings.options):
        free = system.device_memory("free")
        layers = settings.scaled(max(math.ceil((0.7 * free - OTHER_BYTES) / LAYER_BYTES), 1))
        with _volume_with_model(settings, layers) as volume, _server(SHARE, volume.path) as server:
            server.await_shared()
            server.generate()
    return row.add("vramfs", 100 * _model_bytes(layers) / free)


def measure(settings: Settings) -> list[Row]:
    with system.vramfs(MIB, settings.options) as volume:
        on_gpu = volume.stats()["device_type"] == "gpu"
    if not on_gpu or not all(map(importlib.util.find_spec, ["torch", "transformers"])):
        print("\nMappings are not measured: they need a volume on a GPU, torch and transformers.")
        return []
    layers, used_before = settings.scaled(LAYERS), system.device_memory("used")
    with _volume_with_model(settings, layers) as volume:
        rows = _map(settings, volume) + _serve(settings, volume, layers, used_before)
    return [*rows, _large_model(settings)]
