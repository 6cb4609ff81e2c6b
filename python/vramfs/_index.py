"""The index of a sharded model: JSON whose weight_map gives the file of each tensor."""

from __future__ import annotations

import json
import os
from typing import Any

from ._files import File
from ._header import HeaderError, quote

_LONGEST = 1 << 30


def is_index(file: File) -> bool:
    """A safetensors file may have any name, but the upper half of its first word is zero."""
    return file.name.lower().endswith(".json") and os.pread(file.fd, 4, 4) != bytes(4)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members and members[key] != value:
            raise ValueError(f"the key {quote(key)} has two values")
        members[key] = value
    return members


def _weight_map(file: File) -> dict[str, Any]:
    if file.size > _LONGEST:
        raise HeaderError(f"{file.name}: {file.size} bytes are too many for an index")
    with open(file.fd, "rb", closefd=False) as stream:
        text = stream.read()
    try:
        # Given bytes, json takes UTF-8 and UTF-16, with or without a byte order mark.
        document = json.loads(text, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise HeaderError(f"{file.name}: the index is not valid JSON: {error}") from None
    weight_map = document.get("weight_map") if isinstance(document, dict) else None
    if not isinstance(weight_map, dict) or not weight_map:
        raise HeaderError(f"{file.name}: it is not an index: it has no weight_map of tensors")
    return weight_map


def _locate(index: str, shard: str) -> str:
    """The shard's path. Links are not resolved: in a Hugging Face snapshot, all lead outside."""
    if os.path.isabs(shard) or ".." in shard.split("/"):
        raise HeaderError(f"{index}: the shard {quote(shard)} is outside the index's folder")
    path = os.path.join(os.path.dirname(index), os.path.normpath(shard))
    folder, name = os.path.split(path)
    if os.path.lexists(path) or not os.path.isdir(folder or "."):
        return path
    # The index may have been written on a filesystem that ignores case.
    alike = [other for other in os.listdir(folder or ".") if other.lower() == name.lower()]
    return os.path.join(folder, alike[0]) if len(alike) == 1 else path


def read(file: File) -> dict[str, set[str]]:
    """The path of each shard, in the order of their names, and the tensors that it should hold."""
    by_name: dict[str, set[str]] = {}
    for key, shard in _weight_map(file).items():
        if not isinstance(shard, str) or not shard or not shard.isprintable():
            raise HeaderError(f"{file.name}: tensor {quote(key)}: {quote(shard)} is no file name")
        by_name.setdefault(shard, set()).add(key)
    shards: dict[str, set[str]] = {}
    for shard in sorted(by_name):
        shards.setdefault(_locate(file.name, shard), set()).update(by_name[shard])
    return shards
