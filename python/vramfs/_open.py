"""safe_open, with the interface of the safetensors package's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _files, _header, _transfers
from ._header import Entry
from ._memory import cuda_number

if TYPE_CHECKING:
    import torch

    from ._reader import Reader


class TensorSlice:
    """A tensor that is read when it is indexed. It keeps its file open, also after `with`."""

    def __init__(self, reader: Reader, entry: Entry) -> None:
        self._reader = reader
        self._entry = entry

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        """The format's name for it, such as "BF16"."""
        return self._entry.dtype

    def __getitem__(self, index: Any) -> torch.Tensor:
        _transfers.begin()
        return self._reader.read(self._entry, index)


class safe_open:
    """A safetensors file whose tensors are read on demand, into torch's own memory.

    `backend` is accepted for the sake of callers of the safetensors package, and has no effect.
    """

    def __init__(
        self,
        filename: _files.AnyPath,
        framework: str = "pt",
        device: str | int | torch.device | None = "cpu",
        *,
        backend: str = "mmap",
    ) -> None:
        if framework not in ("pt", "torch", "pytorch"):
            raise ValueError(f"the framework must be 'pt', not {framework!r}")
        # To safetensors, plain "cuda" is the first device and not the current one.
        cuda = 0 if device == "cuda" else cuda_number("cpu" if device is None else device)
        with _files.reading(filename) as file:
            header = _header.read(file)

            from ._reader import Reader

            self._reader: Reader | None = Reader(file, header, cuda)
        self._name = file.name
        self._metadata = header.metadata
        self._entries = {entry.name: entry for entry in _header.in_file_order(header.entries)}

    def __enter__(self) -> safe_open:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader = None

    def _require_open(self) -> Reader:
        reader = self._reader
        if reader is None:
            raise ValueError(f"{self._name}: the file is closed")
        return reader

    def keys(self) -> list[str]:
        """The tensors' names, sorted."""
        return sorted(self.offset_keys())

    def offset_keys(self) -> list[str]:
        """The tensors' names, in the order of their bytes in the file."""
        self._require_open()
        return list(self._entries)

    def metadata(self) -> dict[str, str] | None:
        self._require_open()
        return None if self._metadata is None else dict(self._metadata)

    def get_slice(self, name: str) -> TensorSlice:
        reader = self._require_open()
        if name not in self._entries:
            raise KeyError(f"tensor {_header.quote(name)} is not in {self._name}")
        return TensorSlice(reader, self._entries[name])

    def get_tensor(self, name: str) -> torch.Tensor:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, torch.Tensor]:
        """Every tensor, in the order of offset_keys()."""
        reader = self._require_open()
        _transfers.begin()
        return {name: reader.read(entry, ...) for name, entry in self._entries.items()}
