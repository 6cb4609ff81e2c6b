"""Holds encode and decode against coreutils, in the current directory, which is a mount's root."""

import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TOOLS = {"base64": ["base64"], "hex": ["basenc", "--base16"]}
CHUNK = 65536
RANDOM = random.Random(1)


def ours(operation: str, codec: str, data: bytes, *options: str) -> bytes | str:
    """The output, or the complaint."""
    Path("in").write_bytes(data)
    Path("out").unlink(missing_ok=True)
    command = ["vramctl", operation, codec, "in", "out", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (0 if Path("out").exists() else 1), done
    return done.stderr if done.returncode else Path("out").read_bytes()


def theirs(codec: str, data: bytes, option: str) -> bytes:
    return subprocess.check_output([*TOOLS[codec], option], input=data)


def shapes() -> Iterator[tuple[int, int]]:
    """Lengths and widths around a vector, a row, a work-group's span and a chunk."""
    for length in range(26):
        yield length, 0
        yield length, (1, 2, 3, 4, 15, 16, 17)[length % 7]
    for border in 2048, 3072, 8192, 12288, CHUNK // 2, CHUNK * 3 // 4, CHUNK, 3 * CHUNK:
        for length in range(border - 2, border + 3):
            yield length, RANDOM.choice((0, 0, 1, 64, 76, 4095, 16384, 1 << 32, 1 << 62))
    yield from ((57, 76), (114, 76), (38, 76))


def lengths(codec: str) -> None:
    for length, columns in shapes():
        data = RANDOM.randbytes(length)
        text = theirs(codec, data, f"-w{columns}")
        assert ours("encode", codec, data, f"-w{columns}") == text, (length, columns)
        assert ours("decode", codec, text) == data, (length, columns)


def ragged(text: bytes) -> bytes:
    """Lines of any width, either line end, and gaps longer than a row and a chunk."""
    lines, at = [b"\xef\xbb\xbf"], 0
    while at < len(text):
        end = at + RANDOM.choice((1, 2, 3, 61, 76, 1001))
        gap = RANDOM.choices((1, 2, 40, 5000, 70000), (300, 20, 10, 2, 1))[0]
        lines += [text[at:end], RANDOM.choice((b"\n", b"\r\n")) * gap]
        at = end
    return b"".join(lines)


def untidy(codec: str) -> None:
    """Joined encodings have pads in the middle."""
    parts = [RANDOM.randbytes(RANDOM.choice((1, 2, 3, 4, 5, 9001))) for _ in range(150)]
    texts = [theirs(codec, part, "-w0") for part in parts]
    if codec == "hex":
        texts[::2] = [text.lower() for text in texts[::2]]
    for text in b"".join(texts), ragged(b"".join(texts)):
        assert ours("decode", codec, text) == b"".join(parts)


def wrap(text: bytes, width: int, end: bytes = b"\n") -> bytes:
    return b"".join(text[at : at + width] + end for at in range(0, len(text), width))


def ruled(codec: str) -> None:
    """Lines of one width from every column and phase, and chunks that only start that way."""
    data = RANDOM.randbytes(3 * CHUNK)
    text = theirs(codec, data, "-w0")
    for width in 15, 16, 17, 60, 64, 76, 77, 126, 255, 1000:
        for end in b"\n", b"\r\n", b"\r\r\n":
            assert ours("decode", codec, wrap(text, width, end)) == data, (width, end)
    for shift in range(19):
        for lines in text, wrap(text, 16), wrap(text, 16, b"\r\n"):
            assert ours("decode", codec, b"\n" * shift + lines) == data, shift
    lines = wrap(text, 76)
    for at in CHUNK + 1, CHUNK + 30000, 2 * CHUNK - 100, 2 * CHUNK - 20:
        end = lines.index(b"\n", at)
        moved = lines[: end - 1] + b"\n" + lines[end - 1 : end] + lines[end + 1 :]
        for changed in moved, lines[:end] + lines[end + 1 :], lines[:at] + b"\n" + lines[at:]:
            assert ours("decode", codec, changed) == data, at
        for place in at, end:
            refused(codec, lines[:place] + b"!" + lines[place + 1 :], "'!'", place)
    if codec == "base64":
        assert ours("decode", codec, b"QQ==".rjust(CHUNK, b"\n") + lines) == b"A" + data
        refused(codec, b"QQ=".rjust(CHUNK, b"\n") + lines, "unexpected", CHUNK)


def refused(codec: str, text: bytes, what: str, offset: int) -> None:
    said = ours("decode", codec, text)
    assert isinstance(said, str) and what in said, (what, offset, said[:99])
    assert said.partition(" at offset ")[2].split(";")[0].strip() == str(offset), (offset, said)


def faults(codec: str) -> None:
    text = theirs(codec, RANDOM.randbytes(3 * CHUNK), "-w0")
    for offset in 0, 1, 15, 16, 4095, 4096, CHUNK - 1, CHUNK, len(text) - 1:
        refused(codec, text[:offset] + b"!" + text[offset:] + b"?", "'!'", offset)
        refused(codec, text[: offset | 1], "truncated", offset | 1)
    digits = set(text + text.lower() + b"\r\n")
    for byte in sorted({*range(0x20, 0x82), 0, 9, 0x10, 0xC1, 0xFF} - digits):
        refused(codec, b"AAAA" + bytes([byte]) + b"AAA", "unexpected", 4)
    refused(codec, b"AAAA\xef\xbb\xbfAAAA", "byte 0xef", 4)
    refused(codec, text[:CHUNK] + b"\xef\xbb\xbfAAAA", "byte 0xef", CHUNK)
    refused(codec, "AAAA".encode("utf-16"), "UTF-16", 0)
    refused(codec, b"=" * 2 * CHUNK, "'='", 0)
    if codec == "base64":
        refused(codec, b"Q===", "'='", 1)
        refused(codec, b"QQ=\n", "truncated", 4)
        refused(codec, b"QQ=" + b"\n" * 2 * CHUNK + b"A", "'A'", 2 * CHUNK + 3)


if __name__ == "__main__":
    for name in TOOLS:
        {"lengths": lengths, "untidy": untidy, "ruled": ruled, "faults": faults}[sys.argv[1]](name)
