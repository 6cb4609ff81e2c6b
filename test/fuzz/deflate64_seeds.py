#!/usr/bin/env python3
"""Writes the seeds of deflate64.c into a directory. Deflate without long matches is Deflate64."""
import sys
import zlib
from pathlib import Path

TEXT = "".join(f"line {n * n % 97} of a log\n" for n in range(20)).encode()


def deflate(level, strategy):
    packer = zlib.compressobj(level, wbits=-15, strategy=strategy)
    return packer.compress(TEXT) + packer.flush()


def longest_matches(count):
    """A block with the fixed codes: a zero byte, and matches of 65,538 bytes that repeat it."""
    bits = "110" + "00110000" + ("11000101" + "1" * 16 + "00000") * count + "0000000"
    return int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")


SEEDS = {
    "stored": deflate(0, zlib.Z_DEFAULT_STRATEGY),
    "fixed": deflate(9, zlib.Z_FIXED),
    "dynamic": deflate(9, zlib.Z_DEFAULT_STRATEGY),
    "long": longest_matches(10),
}
for name, seed in SEEDS.items():
    Path(sys.argv[1], name).write_bytes(seed)
