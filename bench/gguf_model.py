"""Writes a llama-architecture GGUF file of seeded random weights, for timing llama.cpp.

The defaults are the shapes of an 8B Llama: 416 MiB a layer, and 500 MiB for the embedding and
the output together, so 19 layers pass 8 GiB.
"""

from __future__ import annotations

import math
import random
import struct
from pathlib import Path
from typing import NamedTuple, Union

ALIGNMENT = 32  # GGUF's default, for the data section and for each tensor in it.
PIECE = 1 << 20  # Weights are pieces of this size, cut anywhere from a block of twice the size.
HEAD = 64  # A width of attention head for which every backend has kernels.
GROUP = 4  # Query heads for each key and value head.

UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9  # Types of metadata.
F32, F16 = 0, 1  # Types of tensor.
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6  # Types of token.

Scalar = Union[int, float, str]


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]  # The contiguous dimension comes first.

    @property
    def kind(self) -> int:
        return F32 if len(self.shape) == 1 else F16  # llama.cpp wants its norms in F32.

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (4 if self.kind == F32 else 2)


def _scalar(value: Scalar) -> bytes:
    if isinstance(value, str):
        text = value.encode()
        return struct.pack("<Q", len(text)) + text
    return struct.pack("<f" if isinstance(value, float) else "<I", value)


def _entry(key: str, value: Scalar | list[int] | list[str]) -> bytes:
    if isinstance(value, list):
        kind = STRING if isinstance(value[0], str) else INT32
        head = struct.pack("<IIQ", ARRAY, kind, len(value))
        return _scalar(key) + head + b"".join(_scalar(item) for item in value)
    kind = STRING if isinstance(value, str) else FLOAT32 if isinstance(value, float) else UINT32
    return _scalar(key) + struct.pack("<I", kind) + _scalar(value)


def _tensors(layers: int, width: int, hidden: int, vocabulary: int) -> list[Tensor]:
    layer = {
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (width, width // GROUP),
        "attn_v": (width, width // GROUP),
        "attn_output": (width, width),
        "ffn_norm": (width,),
        "ffn_gate": (width, hidden),
        "ffn_up": (width, hidden),
        "ffn_down": (hidden, width),
    }
    return [
        Tensor("token_embd.weight", (width, vocabulary)),
        *(Tensor(f"blk.{i}.{n}.weight", s) for i in range(layers) for n, s in layer.items()),
        Tensor("output_norm.weight", (width,)),
        Tensor("output.weight", (width, vocabulary)),
    ]


def _block(rng: random.Random, width: int) -> memoryview:
    """F16 values of either sign near 1 / sqrt(width), so that a product keeps its input's scale."""
    exponent = 14 - round(math.log2(width) / 2)
    high = bytes(b & 0x83 | (exponent - (b >> 2 & 1)) << 2 for b in range(256))
    block = bytearray(rng.randbytes(2 * PIECE))
    block[1::2] = block[1::2].translate(high)
    return memoryview(block)


def write(
    path: Path,
    layers: int,
    *,
    width: int = 4096,
    hidden: int = 14336,
    vocabulary: int = 32000,
    seed: int = 0,
) -> None:
    """Writes the model; equal arguments give equal bytes. Token N, past 258, prints as " tN"."""
    if layers < 1:
        raise ValueError("layers must be at least 1")
    if min(width, hidden) < 1 or width % (HEAD * GROUP) or hidden % HEAD:
        raise ValueError(f"width and hidden must be positive multiples of {HEAD * GROUP}, {HEAD}")
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256))]
    if vocabulary < len(tokens):
        raise ValueError(f"vocabulary must be at least {len(tokens)}")
    kinds = [UNKNOWN, CONTROL, CONTROL] + [BYTE] * 256 + [NORMAL] * (vocabulary - len(tokens))
    tokens += [f"\u2581t{i}" for i in range(len(tokens), vocabulary)]
    metadata = [
        _entry("general.architecture", "llama"),
        _entry("general.name", "random"),
        _entry("general.file_type", F16),
        _entry("llama.block_count", layers),
        _entry("llama.context_length", 512),
        _entry("llama.embedding_length", width),
        _entry("llama.feed_forward_length", hidden),
        _entry("llama.attention.head_count", width // HEAD),
        _entry("llama.attention.head_count_kv", width // HEAD // GROUP),
        _entry("llama.attention.layer_norm_rms_epsilon", 1e-5),
        _entry("tokenizer.ggml.model", "llama"),
        _entry("tokenizer.ggml.tokens", tokens),
        _entry("tokenizer.ggml.token_type", kinds),
    ]
    tensors = _tensors(layers, width, hidden, vocabulary)
    header = bytearray(struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(metadata)))
    header += b"".join(metadata)
    offset = 0
    for tensor in tensors:  # Every size is a multiple of the alignment, since the width is.
        rank = len(tensor.shape)
        header += _scalar(tensor.name)
        header += struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, tensor.kind, offset)
        offset += tensor.size

    rng = random.Random(seed)
    block = _block(rng, width)
    with path.open("wb") as file:
        file.write(header + bytes(-len(header) % ALIGNMENT))
        for tensor in tensors:
            if tensor.kind == F32:
                file.write(b"".join(_scalar(rng.uniform(0.5, 1.5)) for _ in range(width)))
                continue
            for done in range(0, tensor.size, PIECE):
                start = rng.randrange(0, PIECE, 2)
                file.write(block[start : start + min(PIECE, tensor.size - done)])
