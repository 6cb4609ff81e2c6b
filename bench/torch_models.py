"""Makes the models of loaders.py, and times stock loaders on them, in a process of its own.

    python -m bench.torch_models make FOLDER SHRINK
    python -m bench.torch_models make-llama FOLDER LAYERS THROUGH
    python -m bench.torch_models load FOLDER REPEAT
    python -m bench.torch_models compare-volumes FOLDER SHRINK FOLDER

Each weight is made from a seed, so a load can be compared bit for bit without reading a file again.
"""

from __future__ import annotations

import gc
import json
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

Weights = dict[str, Any]

SHARD_BYTES = 5 * 10**9
FLAT_TENSORS = 64  # of 64 MiB each, as in library.py


def _weight(name: str, shape: Any) -> Any:
    generator = torch.Generator("cuda").manual_seed(zlib.crc32(name.encode()))
    return torch.randn(shape, generator=generator, dtype=torch.bfloat16, device="cuda")


def make_llama(folder: Path, layers: int, through: Path | None = None) -> None:
    """The shape of an 8B Llama, in shards as save_pretrained cuts them.

    With `through`, each shard is saved in that folder first, and is then copied in.
    """
    import vramfs

    config = transformers.LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
    )
    config.save_pretrained(folder)
    with torch.device("meta"):
        shapes = transformers.LlamaForCausalLM(config).state_dict()
    shards: list[Weights] = [{}]
    for name, parameter in shapes.items():
        if 2 * sum(other.numel() for other in [*shards[-1].values(), parameter]) > SHARD_BYTES:
            shards.append({})
        shards[-1][name] = parameter
    places: dict[str, str] = {}
    for number, shard in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        weights = {name: _weight(name, parameter.shape) for name, parameter in shard.items()}
        vramfs.save_safetensors(weights, (through or folder) / file, {"format": "pt"})
        if through:
            shutil.move(through / file, folder / file)
        places |= dict.fromkeys(shard, file)
        weights.clear()
    index = json.dumps({"metadata": {}, "weight_map": places})
    (folder / "model.safetensors.index.json").write_text(index, encoding="utf-8")


def _make_flat(folder: Path, shrink: int) -> Weights:
    import vramfs

    names = [f"blocks.{i}.weight" for i in range(FLAT_TENSORS // shrink)]
    weights = {name: _weight(name, (8192, 4096)) for name in names}
    vramfs.save_safetensors(weights, folder / "flat.safetensors")
    return weights


def make(folder: Path, shrink: int) -> None:
    make_llama(folder, 32 // shrink)
    torch.save(_make_flat(folder, shrink), folder / "flat.pt")


def from_pretrained(folder: Path) -> Any:
    loader: Any = transformers.LlamaForCausalLM
    return loader.from_pretrained(folder, device_map="cuda", dtype=torch.bfloat16)


def _load_then_move(folder: Path) -> Weights:
    weights = safetensors.torch.load_file(folder / "flat.safetensors")
    return {name: weight.to("cuda") for name, weight in weights.items()}


LOADERS: dict[str, Callable[[Path], Any]] = {
    "transformers": lambda folder: dict(from_pretrained(folder).named_parameters()),
    "load-then-move": _load_then_move,
    "load-to-cuda": lambda folder: safetensors.torch.load_file(folder / "flat.safetensors", "cuda"),
    "torch-mmap": lambda folder: torch.load(folder / "flat.pt", "cuda", mmap=True),
    "torch-plain": lambda folder: torch.load(folder / "flat.pt", "cuda"),
}


def check_weights(weights: Weights, folder: Path) -> None:
    same = (
        torch.equal(weight.view(torch.int16), _weight(name, weight.shape).view(torch.int16))
        for name, weight in weights.items()
    )
    if not weights or not all(same):
        sys.exit(f"a load from {folder} gave the wrong weights")


def start() -> None:
    """Does what is not timed: importing, and starting CUDA."""
    transformers.logging.disable_progress_bar()
    getattr(transformers, "LlamaForCausalLM")  # which imports it
    torch.zeros(1, device="cuda")


def _time(loader: Callable[[Path], Weights], folder: Path) -> float:
    gc.collect()
    torch.cuda.empty_cache()
    time.sleep(0.6)  # for `vramctl run` to free its staging buffer, so that each load pays for one
    started = time.perf_counter()
    weights = loader(folder)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    check_weights(weights, folder)
    return seconds


def load(folder: Path, repeat: int) -> None:
    """Prints the seconds of each load as JSON."""
    start()
    times = {key: [_time(loader, folder) for _ in range(repeat)] for key, loader in LOADERS.items()}
    print(json.dumps(times))


def compare_volumes(first: Path, shrink: int, second: Path) -> None:
    """Prints as JSON the GB/s of loads from each. A load that is not timed fills the caches."""
    import vramfs

    def loader(folder: Path) -> Weights:
        return dict(vramfs.load_safetensors(folder / "flat.safetensors", device="cuda"))

    rates = []
    for folder in first, second:
        size = sum(weight.nbytes for weight in _make_flat(folder, shrink).values())
        rates.append([size / _time(loader, folder) / 1e9 for _ in range(6)][1:])
    print(json.dumps(rates))


if __name__ == "__main__":
    COMMANDS: dict[str, Any] = {
        "make": make,
        "make-llama": make_llama,
        "load": load,
        "compare-volumes": compare_volumes,
    }
    COMMANDS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]), *map(Path, sys.argv[4:]))
