"""Patches the loaders that would hide a file from the preloaded library, when they are imported.

For a CUDA device, safetensors 0.8 first copies each tensor into pinned memory, and torch.load reads
each into the heap. Both can map the file and copy from there instead, and are made to. Versions
that are not known to behave so are left alone.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import re
import sys
import zipfile
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

CUDA_DEVICE = "cuda(:0|:[1-9][0-9]{0,3})?"


def _is_on_volume(path: str | os.PathLike[str]) -> bool:
    ask = getattr(ctypes.CDLL(None), "vramfs_run_is_on_volume", None)
    return bool(ask and ask(os.fsencode(path)))


def _fetch_first_pages(path: str | os.PathLike[str]) -> None:
    """Brings the first page of each large tensor of a safetensors file into the page cache.

    torch reads the first byte of each tensor that it wraps. Were that page missing, Linux would
    read a whole MiB around it, which takes longer than copying the tensor inside the GPU.
    """
    with open(path, "rb", buffering=0) as file:
        length = int.from_bytes(file.read(8), "little")
        for name, entry in json.loads(file.read(length)).items():
            begin, end = (0, 0) if name == "__metadata__" else entry["data_offsets"]
            if end - begin >= 1 << 20:
                os.posix_fadvise(file.fileno(), 8 + length + begin, 1, os.POSIX_FADV_WILLNEED)


def _mapped_call(
    filename: Any, framework: Any, device: Any = "cpu", *, backend: Any = "mmap"
) -> tuple[Any, Any] | None:
    """Takes safe_open's arguments. Gives the file and the device if torch would map a volume."""
    mapped = framework in ("pt", "torch", "pytorch") and backend == "mmap"
    return (filename, device) if mapped and _is_on_volume(filename) else None


class _OnDevice:
    """A file or a slice that was opened for the CPU, whose tensors are moved to a GPU."""

    def __init__(self, mapped: Any, device: str) -> None:
        self._mapped = mapped
        self._device = device

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_mapped"), name)


class _Slice(_OnDevice):
    def __getitem__(self, index: Any) -> Any:
        return self._mapped[index].to(self._device)


class _File(_OnDevice):
    def __enter__(self) -> _File:
        self._mapped.__enter__()
        return self

    def __exit__(self, *exception: object) -> Any:
        return self._mapped.__exit__(*exception)

    def get_tensor(self, name: str) -> Any:
        return self._mapped.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._mapped.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self._mapped.get_slice(name), self._device)


def _patch_safetensors(safetensors: Any) -> None:
    stock = safetensors.safe_open

    class Redirecting(type):
        """A class and not a function, so that safe_open still works in isinstance() and types."""

        def __call__(cls, *args: Any, **options: Any) -> Any:
            try:
                call = _mapped_call(*args, **options)
            except (TypeError, ValueError):  # safetensors has its own words for a bad call
                call = None
            if not call:
                return stock(*args, **options)
            filename, device = call
            if isinstance(device, str) and re.fullmatch(CUDA_DEVICE, device):
                # To safetensors, plain "cuda" is the first device and not the current one.
                opened = _File(stock(filename, "pt", "cpu"), device if ":" in device else "cuda:0")
            else:
                opened = stock(*args, **options)
            with contextlib.suppress(Exception):  # it only saves time
                _fetch_first_pages(filename)
            return opened

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, (stock, _File))

    fields = {"__doc__": stock.__doc__, "__module__": "safetensors"}
    safetensors.safe_open = Redirecting("safe_open", (), fields)


def _may_map(torch: Any, file: Any, map_location: Any) -> bool:
    """Whether mmap=True gives the same result: no tensor stays on the host or is deflated."""
    if not isinstance(file, (str, os.PathLike)) or not isinstance(
        map_location, (str, torch.device)
    ):
        return False
    if not re.fullmatch(CUDA_DEVICE, str(map_location)):
        return False
    try:
        if not _is_on_volume(file):
            return False
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
    except Exception:  # torch has its own words for a bad file
        return False
    stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
    return stored and bool(members) and members[0].header_offset == 0


def _open_with_small_buffer(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
    """torch reads 30 bytes ahead of each tensor, for which Python would read a whole MiB."""
    is_path = isinstance(file, (str, os.PathLike))
    if mode == "rb" and not args and not options and is_path and _is_on_volume(file):
        options["buffering"] = 4096
    return open(file, mode, *args, **options)


def _patch_torch(torch: Any) -> None:
    stock = torch.load

    @functools.wraps(stock)
    def load(*args: Any, **options: Any) -> Any:
        given = dict(zip(("f", "map_location"), args), **options)
        if given.get("mmap") is None and _may_map(torch, given.get("f"), given.get("map_location")):
            options["mmap"] = True
        return stock(*args, **options)

    torch.load = torch.serialization.load = load
    torch.serialization.open = _open_with_small_buffer


# For each package, the versions that are known and their patch.
PATCHES = {
    "safetensors": (r"0\.8\.\d+", _patch_safetensors),
    "torch": (r"2\.([3-9]|1[0-4])\.\d+(\+.*)?", _patch_torch),
}


def _is_known(package: Any) -> bool:
    versions, _ = PATCHES[package.__name__]
    return bool(re.fullmatch(versions, str(getattr(package, "__version__", ""))))


def _patch_for_sharing(package: Any, folder: str) -> None:
    try:
        if package.__name__ == "torch" and not _is_known(package):
            raise RuntimeError(f"torch {package.__version__} is not a version that is known")
        sharing = ModuleType("vramfs_run_sharing")
        SourceFileLoader(sharing.__name__, os.path.join(folder, "sharing.py")).exec_module(sharing)
        sharing.patch(package)
    except Exception as error:
        print(f"vramctl run: nothing is shared: {error}", file=sys.stderr)


def patch(package: Any, folder: str) -> None:
    """`folder` is the one that holds this file."""
    if os.environ.get("VRAMFS_RUN_SHARE") and package.__name__ != "safetensors":
        _patch_for_sharing(package, folder)
    if package.__name__ in PATCHES and _is_known(package):
        _, apply = PATCHES[package.__name__]
        apply(package)
