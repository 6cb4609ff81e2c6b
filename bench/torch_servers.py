"""The programs of mappings.py, each in a process of its own. They print lines of JSON.

    python -m bench.torch_servers map FOLDER
    python -m bench.torch_servers serve FOLDER
"""

import hashlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
import vramfs

from . import torch_models

TOKENS = 32


def _say(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def map_model(folder: Path) -> None:
    torch.zeros(1, device="cuda")  # starting CUDA is not timed
    started = time.perf_counter()
    weights = vramfs.load_safetensors(folder, "cuda", share=True)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    if vramfs.last_transfer().path != "mapped":
        sys.exit(f"the model was copied: {vramfs.last_transfer().reason}")
    torch_models.check_weights(weights, folder)
    _say(seconds=seconds)


def _generate(model: Any) -> None:
    prompt = torch.tensor([[1, 2, 3]], device="cuda")
    started = time.perf_counter()
    result = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        min_new_tokens=TOKENS,
        max_new_tokens=TOKENS,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    logits = torch.stack(result.logits).float().cpu()
    if not logits.isfinite().all():
        sys.exit("the logits are not finite, so comparing them would show nothing")
    _say(rate=TOKENS / seconds, logits=hashlib.sha256(logits.numpy().tobytes()).hexdigest())


def serve(folder: Path) -> None:
    """Stock transformers. It generates text once for each line of standard input."""
    torch_models.start()
    started = time.perf_counter()
    model = torch_models.from_pretrained(folder)
    torch.cuda.synchronize()
    _say(seconds=time.perf_counter() - started, private_bytes=torch.cuda.memory_allocated())
    for _ in sys.stdin:
        _generate(model)


if __name__ == "__main__":
    {"map": map_model, "serve": serve}[sys.argv[1]](Path(sys.argv[2]))
