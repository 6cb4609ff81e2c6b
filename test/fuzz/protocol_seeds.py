#!/usr/bin/env python3
"""Writes the seeds of protocol.c into a directory."""
import struct
import sys
from pathlib import Path


def message(name, words, attachments=(), bindings=()):
    text = b"".join(word + b"\0" for word in words.split())
    parts = [b"m", struct.pack("=3I", 2, len(text), len(attachments)), name, b"\0", text]
    parts += [struct.pack("=I", len(data)) + data for data in attachments]
    parts += [struct.pack("=i", status) + path + b"\0" for status, path in bindings]
    return b"".join(parts)


def answer(*frames):
    return b"a" + b"".join(struct.pack("=2I", to, len(data)) + data for to, data in frames)


def transfer(memory_bytes, *ranges):
    return b"s" + b"".join(struct.pack("=3Q", *row) for row in [(memory_bytes, 1, 2), *ranges])


SEEDS = {
    "stats": message(b"stats", b"/mnt", bindings=[(0, b"/")]),
    "grep": message(b"grep", b"-f p a b c", [b"x\ny\n"], [(0, b"/a"), (-2, b""), (1, b"")]),
    "hash": message(b"hash", b"-c list", [b"0123456789abcdef  a\n", b""], [(0, b"/a")]),
    "archive": message(b"archive", b"o.zip a", bindings=[(0, b"/a"), (-124, b"")]),
    "follow": message(b"hash", b"-R a", bindings=[(0, b"/a"), (0, b"/mnt")]),
    "lines": answer((1, b"out\n"), (2, b"message\n"), (3, b"\2")),
    "file": answer((4, b"x" * 9000), (4, b""), (3, b"\0")),
    "ranges": transfer(4096, (0, 0, 4096), (2**63 - 2, 4095, 1)),
    "past-memory": transfer(4096, (0, 4095, 2)),
    "past-file": transfer(4096, (2**63 - 1, 0, 1)),
    "all-bytes": transfer(2**40, (0, 0, 2**26), (0, 2**26, 2**26)),
    "all-ranges": transfer(1, *[(0, 0, 1)] * 512),
}

for seed, contents in SEEDS.items():
    Path(sys.argv[1], seed).write_bytes(contents)
