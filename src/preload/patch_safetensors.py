"""Makes safetensors' safe_open, and so load_file, copy from its mapping. See sitecustomize.py."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any

# Earlier versions need no help, and what later ones do is not known.
KNOWN_VERSION = r"0\.8\.\d+"


def _is_on_volume(path: str | os.PathLike[str]) -> bool:
    ask = getattr(ctypes.CDLL(None), "vramfs_run_is_on_volume", None)
    return bool(ask and ask(os.fsencode(path)))


def _cuda_device(
    filename: Any, framework: Any, device: Any = "cpu", *, backend: Any = "mmap"
) -> str | None:
    """Takes the arguments of safe_open. Returns the device if that call should be redirected."""
    if framework not in ("pt", "torch", "pytorch") or backend != "mmap":
        return None
    if not isinstance(device, str) or not re.fullmatch("cuda(:[0-9]{1,4})?", device):
        return None
    # To safetensors, plain "cuda" is the first device and not the current one.
    return (device if ":" in device else "cuda:0") if _is_on_volume(filename) else None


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


def patch(safetensors: Any) -> None:
    if not re.fullmatch(KNOWN_VERSION, str(getattr(safetensors, "__version__", ""))):
        return
    stock = safetensors.safe_open

    class Redirecting(type):
        """A class and not a function, so that safe_open still works in isinstance() and types."""

        def __call__(cls, *args: Any, **options: Any) -> Any:
            try:
                device = _cuda_device(*args, **options)
            except (TypeError, ValueError):  # safetensors has its own words for a bad call
                device = None
            if not device:
                return stock(*args, **options)
            return _File(stock(args[0] if args else options["filename"], "pt", "cpu"), device)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, (stock, _File))

    fields = {"__doc__": stock.__doc__, "__module__": "safetensors"}
    safetensors.safe_open = Redirecting("safe_open", (), fields)
