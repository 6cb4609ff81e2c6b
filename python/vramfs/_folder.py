"""Finds the model in a folder. Where there may be several, it names them and does not guess."""

from __future__ import annotations

import errno
import glob
import os
import re
from typing import NoReturn

from . import _files, _index
from ._header import HeaderError

_NUMBERED = re.compile(r"(.*)-([0-9]+)-of-([0-9]+)(.*)", re.IGNORECASE | re.DOTALL)
_OTHER_FORMATS = {".gguf": "GGUF", ".bin": "PyTorch", ".pt": "PyTorch", ".pth": "PyTorch"}
_NAMES_SHOWN = 8


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _ending_with(suffix: str, names: list[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffix)]


def _subfolders_with_weights(folder: str) -> list[str]:
    """In a Hugging Face cache, a repository's files are two levels down, under snapshots."""
    root = os.path.join(folder, "")
    paths = [path for at in ("*/*", "snapshots/*/*") for path in glob.glob(glob.escape(root) + at)]
    return sorted({os.path.relpath(os.path.dirname(path), root) for path in _weights(paths)})


def _weights(names: list[str]) -> list[str]:
    return _ending_with(".safetensors", names)


def _explain_absence(folder: str, names: list[str]) -> NoReturn:
    cause = "The folder has no .safetensors file"
    for suffix, kind in _OTHER_FORMATS.items():
        found = _ending_with(suffix, names)
        if found:
            cause += f"; load the {kind} file {found[0]} with its own loader, under 'vramctl run'"
            break
    raise FileNotFoundError(errno.ENOENT, cause, folder)


def _model_of(name: str) -> object:
    """Equal for files that may be parts of one model. Their tensors' names cannot tell."""
    numbered = _NUMBERED.fullmatch(name)
    if numbered:
        return numbered.group(1, 3, 4)
    # Mistral publishes the same weights a second time, with other names for the tensors.
    return name.lower().startswith("consolidated")


def _require_one_model(folder: str, files: list[str]) -> None:
    models = {_model_of(name): name for name in reversed(files)}
    if len(models) > 1:
        raise HeaderError(
            f"{folder}: it has no index, and {_listed(sorted(models.values()))} seem to be of "
            "different models or variants: name the files to load"
        )


def _require_all_shards(folder: str, files: list[str]) -> None:
    numbered = [match for match in map(_NUMBERED.fullmatch, files) if match]
    if not numbered:
        return
    numbers, total = {int(match[2]) for match in numbered}, int(numbered[0][3])
    first = 0 if 0 in numbers else 1
    for number in range(first, first + total):
        if number not in numbers:
            raise FileNotFoundError(errno.ENOENT, f"Shard {number} of {total} is missing", folder)


def _require_no_rival(folder: str, index: str, files: list[str]) -> None:
    """Saving a sharded model as one file, or the reverse, leaves the older form beside it."""
    for name in files:
        if index.lower() != f"{name.lower()}.index.json":
            continue
        with _files.reading(os.path.join(folder, index)) as file:
            shards = _index.read(file)
        if os.path.join(folder, name) not in shards:
            raise HeaderError(
                f"{folder}: it has both {name} and the index {index} of other files: "
                "name the one to load"
            )


def contents(folder: str) -> list[str]:
    """The path of the folder's index, or else those of its safetensors files."""
    # Hidden files are unfinished downloads, and the "._NAME" files that macOS adds to a copy.
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    indexes, files = _ending_with(".safetensors.index.json", names), _weights(names)
    if len(indexes) > 1:
        raise HeaderError(f"{folder}: it has the indexes {_listed(indexes)}: name the one to load")
    if indexes:
        _require_no_rival(folder, indexes[0], files)
        return [os.path.join(folder, indexes[0])]
    # Any files at the top of a diffusers pipeline are other packagings of it, or examples.
    if not files or "model_index.json" in names:
        subfolders = _subfolders_with_weights(folder)
        if subfolders:
            raise HeaderError(
                f"{folder}: its weights are in the subfolders {_listed(subfolders)}: "
                "load each by its own path"
            )
    if not files:
        _explain_absence(folder, names)
    _require_one_model(folder, files)
    _require_all_shards(folder, files)
    return [os.path.join(folder, name) for name in files]
