"""Moves files between a vramfs volume and this program's GPU or host memory."""

from ._buffers import Buffer, CudaBuffer, HostBuffer, map, read
from ._header import HeaderError
from ._jobs import Match, grep, hash
from ._library import LibraryError, library_version
from ._load import load_safetensors
from ._mapping import NotSharedWarning
from ._open import TensorSlice, safe_open
from ._save import save_safetensors
from ._transfers import Transfer, last_transfer

__all__ = [
    "Buffer",
    "CudaBuffer",
    "HeaderError",
    "HostBuffer",
    "LibraryError",
    "Match",
    "NotSharedWarning",
    "TensorSlice",
    "Transfer",
    "grep",
    "hash",
    "last_transfer",
    "library_version",
    "load_safetensors",
    "map",
    "read",
    "safe_open",
    "save_safetensors",
]
