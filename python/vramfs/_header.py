"""The header of a safetensors file: a length of eight bytes, then that much JSON."""

from __future__ import annotations

import codecs
import json
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ._dtypes import DTYPES
from ._files import File

METADATA = "__metadata__"
_PREFIX = 8
_LONGEST = 100_000_000  # the safetensors package takes no more
_LIMIT = 1 << 63  # torch counts in int64

# How the files start that are mistaken for safetensors. As a header's length, each is too long.
_OTHER_FORMATS = {
    rb"version https://git-lfs": "a Git LFS pointer: fetch the file itself with 'git lfs pull'",
    rb"GGUF": "a GGUF file, not safetensors: start llama.cpp or its like with 'vramctl run'",
    rb"PK\x03\x04": "a PyTorch .pt or .bin file (or another zip), not safetensors: "
    "use torch.load(mmap=True) under 'vramctl run'",
    rb"\x80[\x02-\x05]": "a PyTorch .pt or .bin file (or another pickle), not safetensors: "
    "save it again with torch.save, then use torch.load(mmap=True) under 'vramctl run'",
}

_quoter = reprlib.Repr()
_quoter.maxstring = 200
quote = _quoter.repr


class HeaderError(ValueError):
    """The files are not one valid safetensors model, or this torch cannot represent a tensor."""


class _Fault(Exception):
    """The cause of a HeaderError, without the file's name."""


class Entry(NamedTuple):
    name: str
    dtype: str
    shape: list[int]
    begin: int  # from the end of the header
    end: int


class Header(NamedTuple):
    entries: list[Entry]  # which cover the rest of the file exactly
    start: int  # of that rest
    metadata: dict[str, str] | None


def _read_exactly(fd: int, length: int, offset: int) -> bytes:
    data = b""
    while len(data) < length:
        more = os.pread(fd, length - len(data), offset + len(data))
        if not more:
            raise _Fault("it shrank while it was being read")
        data += more
    return data


def _read_text(file: File) -> bytes:
    if file.size < _PREFIX:
        raise _Fault(f"it is truncated: {file.size} bytes cannot hold the header's length")
    length = int.from_bytes(_read_exactly(file.fd, _PREFIX, 0), "little")
    if length > _LONGEST:
        head = os.pread(file.fd, 64, 0)
        for pattern, description in _OTHER_FORMATS.items():
            if re.match(pattern, head):
                raise _Fault(f"it is {description}")
        raise _Fault(f"it is not safetensors: a header of {length} bytes is over {_LONGEST}")
    if length > file.size - _PREFIX:
        raise _Fault(f"it is truncated: {file.size - _PREFIX} of {length} header bytes are there")
    return _read_exactly(file.fd, length, _PREFIX)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = {}
    for key, value in pairs:
        if key in members:
            raise _Fault(f"the header has the key {quote(key)} twice")
        members[key] = value
    return members


def _parse(text: bytes) -> dict[str, Any]:
    if text.startswith(codecs.BOM_UTF8):
        raise _Fault("the header starts with a byte order mark")
    try:
        document = json.loads(text.decode(), object_pairs_hook=_unique)
    except UnicodeDecodeError as error:
        raise _Fault(f"the header is not UTF-8 at its byte {error.start}") from None
    except ValueError as error:
        raise _Fault(f"the header is not JSON: {error}") from None
    except RecursionError:
        raise _Fault("the header is nested too deeply") from None
    if not isinstance(document, dict):
        raise _Fault("the header is not a JSON object")
    return document


def is_metadata(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(key, str) and isinstance(text, str) for key, text in value.items()
    )


def _counts(fields: dict[str, Any], key: str) -> list[int]:
    value = fields[key]
    # isinstance() would take true and false for integers.
    if type(value) is not list or not all(type(n) is int and 0 <= n < _LIMIT for n in value):
        raise _Fault(f"{key} must be a list of integers from 0 to 2^63 - 1, not {quote(value)}")
    return value


def _elements(shape: list[int]) -> int:
    # Even an empty tensor has strides, which must not overflow.
    product = 1
    for extent in shape:
        product *= extent or 1
        if product >= _LIMIT:
            raise _Fault(f"the shape {quote(shape)} is too large")
    return product if all(shape) else 0


def _entry(name: str, fields: object) -> Entry:
    if not isinstance(fields, dict) or not fields.keys() >= {"dtype", "shape", "data_offsets"}:
        raise _Fault("it must be an object with dtype, shape and data_offsets")
    dtype, shape = fields["dtype"], _counts(fields, "shape")
    offsets = _counts(fields, "data_offsets")
    if not isinstance(dtype, str) or dtype not in DTYPES:
        raise _Fault(f"the dtype {quote(dtype)} is unknown")
    if len(offsets) != 2 or offsets[0] > offsets[1]:
        raise _Fault(f"data_offsets must be a start and an end, not {quote(offsets)}")
    size, odd_bits = divmod(_elements(shape) * DTYPES[dtype].bits, 8)
    if odd_bits:
        raise _Fault(f"{dtype} of shape {quote(shape)} is no whole number of bytes")
    if size != offsets[1] - offsets[0]:
        raise _Fault(
            f"{dtype} of shape {quote(shape)} takes {size} bytes, "
            f"but data_offsets span {offsets[1] - offsets[0]}"
        )
    return Entry(name, dtype, shape, offsets[0], offsets[1])


def _take_metadata(document: dict[str, Any]) -> dict[str, str] | None:
    metadata: dict[str, str] | None = document.pop(METADATA, None)
    if metadata is not None and not is_metadata(metadata):
        raise _Fault(f"{METADATA} must map strings to strings")
    return metadata


def _entries(document: dict[str, Any]) -> list[Entry]:
    entries = []
    for name, fields in document.items():
        try:
            entries.append(_entry(name, fields))
        except _Fault as fault:
            raise _Fault(f"tensor {quote(name)}: {fault}") from None
    return entries


def in_file_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.begin, entry.end))


def _check_coverage(entries: list[Entry], size: int) -> None:
    end, previous = 0, ""
    for entry in in_file_order(entries):
        if entry.begin < end:
            raise _Fault(f"tensors {quote(previous)} and {quote(entry.name)} overlap")
        if entry.begin > end:
            raise _Fault(f"a gap of {entry.begin - end} bytes precedes tensor {quote(entry.name)}")
        end, previous = entry.end, entry.name
    if end > size:
        raise _Fault(f"it is truncated: {size} of {end} bytes of tensors are there")
    if end < size:
        raise _Fault(f"{size - end} bytes follow the last tensor")


def read(file: File) -> Header:
    try:
        text = _read_text(file)
        document = _parse(text)
        metadata = _take_metadata(document)
        entries = _entries(document)
        start = _PREFIX + len(text)
        _check_coverage(entries, file.size - start)
    except _Fault as fault:
        raise HeaderError(f"{file.name}: {fault}") from None
    return Header(entries, start, metadata)


def encode(entries: Iterable[Entry], metadata: Mapping[str, str] | None) -> bytes:
    document: dict[str, object] = {} if metadata is None else {METADATA: dict(metadata)}
    for name, dtype, shape, begin, end in entries:
        document[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
    # Readers that map the file need the widest elements aligned.
    text += b" " * (-len(text) % 8)
    if len(text) > _LONGEST:
        raise ValueError(f"the header would take {len(text)} bytes, and the limit is {_LONGEST}")
    return len(text).to_bytes(_PREFIX, "little") + text
