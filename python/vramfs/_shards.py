"""Opens the files of a model, and checks that they agree with each other and with their index."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import _files, _folder, _header, _index
from ._files import AnyPath, File
from ._header import Entry, HeaderError, quote


class Shard(NamedTuple):
    file: File
    start: int  # where the header ends
    entries: list[Entry]  # those that were chosen
    all_entries: list[Entry]


def _open(stack: contextlib.ExitStack, name: str, index: str | None = None) -> File:
    try:
        return stack.enter_context(_files.reading(name))
    except FileNotFoundError:
        # A Hugging Face snapshot that was copied without its blobs is all broken links.
        if os.path.islink(name):
            cause = f"The link leads to {os.readlink(name)}, which is missing"
        elif index:
            cause = f"A shard that {index} names is missing"
        else:
            raise
        raise FileNotFoundError(errno.ENOENT, cause, name) from None


def _shard(file: File) -> Shard:
    header = _header.read(file)
    return Shard(file, header.start, header.entries, header.entries)


def _require_agreement(index: str, listed: set[str], shard: Shard) -> None:
    held = {entry.name for entry in shard.entries}
    if listed - held:
        key = quote(min(listed - held))
        raise HeaderError(f"{index}: it puts tensor {key} in {shard.file.name}, which lacks it")
    if held - listed:
        key = quote(min(held - listed))
        raise HeaderError(f"{index}: it does not put tensor {key} in {shard.file.name}, its file")


def _shards_of(stack: contextlib.ExitStack, name: str, keys: set[str] | None) -> Iterator[Shard]:
    for path in _folder.contents(name) if os.path.isdir(name) else [name]:
        file = _open(stack, path)
        if not _index.is_index(file):
            yield _shard(file)
            continue
        for shard_path, listed in _index.read(file).items():
            if keys is None or keys & listed:
                shard = _shard(_open(stack, shard_path, path))
                _require_agreement(path, listed, shard)
                yield shard


def _names(shards: list[Shard]) -> set[str]:
    files: dict[str, str] = {}
    for shard in shards:
        for entry in shard.entries:
            if entry.name in files:
                raise HeaderError(
                    f"tensor {quote(entry.name)} is in both {files[entry.name]} and "
                    f"{shard.file.name}: if they are variants of one model, name the one to load"
                )
            files[entry.name] = shard.file.name
    return set(files)


def _key_set(keys: str | Iterable[str]) -> set[str]:
    chosen = {keys} if isinstance(keys, str) else set(keys)
    for key in chosen:
        if not isinstance(key, str):
            raise TypeError(f"a tensor's name must be a string, not {key!r}")
    return chosen


@contextlib.contextmanager
def opening(
    path: AnyPath | Iterable[AnyPath], keys: str | Iterable[str] | None
) -> Iterator[list[Shard]]:
    """The shards, with only the entries that `keys` chooses. No name is in two of them."""
    names = [os.fsdecode(name) for name in _files.listed(path)]
    if not names:
        raise ValueError("the list of files is empty")
    chosen = None if keys is None else _key_set(keys)
    with contextlib.ExitStack() as stack:
        shards = [shard for name in names for shard in _shards_of(stack, name, chosen)]
        present = _names(shards)
        wanted = present if chosen is None else chosen
        missing = wanted - present
        if missing:
            where = names[0] if len(names) == 1 else f"any of the {len(names)} files"
            others = f", nor are {len(missing) - 1} more of the keys" if len(missing) > 1 else ""
            raise KeyError(f"tensor {quote(min(missing))} is not in {where}{others}")
        yield [s._replace(entries=[e for e in s.entries if e.name in wanted]) for s in shards]
