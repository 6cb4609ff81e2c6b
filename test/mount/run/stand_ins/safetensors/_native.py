"""What safetensors has in Rust. A tensor for the CPU lies in a private mapping of the file."""

import json
import os
import re

DTYPES = {"U8": "uint8", "F16": "float16", "F32": "float32"}


class SafetensorError(Exception):
    pass


def _parse_device(device):
    if device is None or device in ("cpu", "cuda"):
        return "cuda:0" if device == "cuda" else "cpu"
    if isinstance(device, str) and re.fullmatch(r"cuda:\d+", device):
        return f"cuda:{int(device[5:])}"
    if isinstance(device, int) or device == "mps":
        return device
    raise SafetensorError(f"device {device} is invalid")


class safe_open:
    """Opens a safetensors lazily and returns tensors as asked"""

    def __init__(self, filename, framework, device="cpu", *, backend="mmap"):
        if not isinstance(os.fspath(filename), str):
            raise TypeError("argument 'filename': not a str")
        if framework not in ("pt", "torch", "pytorch", "np"):
            raise SafetensorError(f"framework {framework} is invalid")
        self._device, self._backend = _parse_device(device), backend
        if backend not in ("mmap", "pread"):
            raise SafetensorError(f"backend {backend} is invalid")
        if framework == "np" and self._device != "cpu":
            raise SafetensorError(f"Device {self._device} is not supported for framework numpy")
        try:
            with open(filename, "rb") as file:
                self._start = 8 + int.from_bytes(file.read(8), "little")
                self._header = json.loads(file.read(self._start - 8))
        except OSError:
            raise FileNotFoundError(f"No such file or directory: {filename}") from None
        except ValueError:
            raise SafetensorError("Error while deserializing header") from None
        self._metadata = self._header.pop("__metadata__", None)
        import torch

        size = os.stat(filename).st_size
        self._storage = torch.UntypedStorage.from_file(os.fspath(filename), False, size)

    def __enter__(self):
        return self

    def __exit__(self, kind, value, traceback):
        self._header = None

    def _entries(self):
        if self._header is None:
            raise SafetensorError("File is closed")
        return self._header

    def _mapped(self, name):
        import torch

        if name not in self._entries():
            raise SafetensorError(f"File does not contain tensor {name}")
        entry = self._header[name]
        begin, end = (self._start + offset for offset in entry["data_offsets"])
        data = torch.asarray(self._storage[begin:end], dtype=torch.uint8)
        return data.view(getattr(torch, DTYPES[entry["dtype"]])).reshape(entry["shape"])

    def metadata(self):
        return self._metadata

    def keys(self):
        return sorted(self._entries())

    def offset_keys(self):
        return sorted(self._entries(), key=lambda name: self._header[name]["data_offsets"])

    def get_tensor(self, name):
        tensor = self._mapped(name)
        if str(self._device).startswith("cuda") or self._backend == "pread":
            tensor = tensor.clone()  # the real one copies to pinned memory
        return tensor if self._device == "cpu" else tensor.to(self._device)

    def get_tensors(self):
        return {name: self.get_tensor(name) for name in self.offset_keys()}

    def get_slice(self, name):
        return _Slice(self._mapped(name), self._header[name]["dtype"], self._device)


class _Slice:
    def __init__(self, tensor, dtype, device):
        self._tensor, self._dtype, self._device = tensor, dtype, device

    def get_shape(self):
        return list(self._tensor.shape)

    def get_dtype(self):
        return self._dtype

    def __getitem__(self, index):
        part = self._tensor[index]
        return part if self._device == "cpu" else part.to(self._device)
