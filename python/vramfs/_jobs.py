"""Searches and hashes files on a volume, where they lie."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from ._files import AnyPath, listed
from ._library import Found, Hashed, check, library

_Result = TypeVar("_Result")

_RECURSIVE, _EXTENDED, _FIXED, _IGNORE_CASE, _INVERT, _WORDS, _WHOLE_LINES, _UTF8 = (
    1 << bit for bit in range(8)
)
_FOLLOW = 1 << 9
_PERL = 1 << 10


class Match(NamedTuple):
    path: str
    number: int  # of the line, from 1
    offset: int  # of the line's first byte
    line: bytes  # without its newline


def _c_string(text: AnyPath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character")
    return encoded


def _collect(
    function: Any,
    subject: bytes,
    flags: int,
    paths: AnyPath | Iterable[AnyPath],
    prototype: Any,
    convert: Callable[..., _Result],
) -> list[_Result]:
    encoded = [_c_string(path) for path in listed(paths)]
    names = (ctypes.c_char_p * len(encoded))(*encoded)
    results: list[_Result] = []
    raised: list[BaseException] = []

    # ctypes would print an exception and carry on.
    def callback(*arguments: object) -> int:
        try:
            results.append(convert(*arguments[:-1]))
        except BaseException as error:
            raised.append(error)
        return len(raised)

    def call() -> None:
        try:
            check(function(subject, flags, names, len(names), prototype(callback), None))
        except BaseException as error:
            raised.append(error)

    # On the main thread, a signal's handler would run as the callback starts, before its `try`.
    caller = threading.Thread(target=call, name="vramfs", daemon=True)
    try:
        caller.start()
        caller.join()
    except BaseException:
        raised.append(InterruptedError())  # stops the job at its next result
        raise
    if raised:
        raise raised.pop(0)
    return results


def _match(pointer: Any) -> Match:
    raw = pointer.contents
    line = ctypes.string_at(raw.line, raw.length)
    return Match(os.fsdecode(raw.path), raw.number, raw.offset, line)


def _digest(path: bytes, digest: bytes) -> tuple[str, str]:
    return os.fsdecode(path), digest.decode()


def grep(
    pattern: str | bytes,
    paths: AnyPath | Iterable[AnyPath],
    *,
    recursive: bool = False,
    follow_symlinks: bool = False,
    extended: bool = False,
    fixed: bool = False,
    perl: bool = False,
    ignore_case: bool = False,
    invert: bool = False,
    words: bool = False,
    whole_lines: bool = False,
) -> list[Match]:
    """The lines that grep selects: as UTF-8 for a str pattern, and in the C locale for bytes."""
    chosen = {
        _RECURSIVE: recursive,
        _FOLLOW: follow_symlinks,
        _EXTENDED: extended,
        _FIXED: fixed,
        _PERL: perl,
        _IGNORE_CASE: ignore_case,
        _INVERT: invert,
        _WORDS: words,
        _WHOLE_LINES: whole_lines,
        _UTF8: isinstance(pattern, str),
    }
    flags = sum(flag for flag, wanted in chosen.items() if wanted)
    subject = _c_string(pattern.encode() if isinstance(pattern, str) else pattern)
    return _collect(library().vramfs_grep, subject, flags, paths, Found, _match)


def hash(
    paths: AnyPath | Iterable[AnyPath],
    algorithm: str = "xxh3",
    *,
    recursive: bool = False,
    follow_symlinks: bool = False,
) -> dict[str, str]:
    """Each file's digest, in hexadecimal."""
    flags = (_RECURSIVE if recursive else 0) | (_FOLLOW if follow_symlinks else 0)
    return dict(
        _collect(library().vramfs_hash, _c_string(algorithm), flags, paths, Hashed, _digest)
    )
