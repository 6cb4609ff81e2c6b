"""Maps a file's own device memory, which every program that does so shares."""

from __future__ import annotations

import array
import ctypes
import errno
import itertools
import os
import warnings
import weakref
from collections.abc import Iterable

from ._files import File
from ._library import check, library
from ._memory import Region

_NO_COPY = 1  # VRAMFS_MAP_NO_COPY


class NotSharedWarning(RuntimeWarning):
    """A file was to be shared, and a private copy was made instead."""


class NotShared(Exception):
    """The reason why a file cannot be shared."""


def warn(name: str, reason: str) -> None:
    """Call this straight from the public function, so that the warning names its caller."""
    warnings.warn(f"{name} is copied, not shared: {reason}", NotSharedWarning, stacklevel=3)


class Mapping(Region):
    """The file from `start` on. `extents` are the offsets and lengths that should be aligned."""

    def __init__(
        self, file: File, cuda: int | None, extents: Iterable[tuple[int, int]], start: int = 0
    ) -> None:
        if cuda is None:
            raise NotShared("only memory on a GPU can be shared")
        words = array.array("Q", itertools.chain.from_iterable(extents))
        handle = ctypes.c_void_p()
        status = library().vramfs_map_cuda(
            file.fd, cuda, words.buffer_info()[0], len(words) // 2, _NO_COPY, ctypes.byref(handle)
        )
        if status in (-errno.ENOTSUP, -errno.ENODEV):
            raise NotShared(os.fsdecode(library().vramfs_error()))
        check(status, file.name)
        # Other exit handlers and daemon threads may still be using it.
        setattr(weakref.finalize(self, library().vramfs_unmap, handle), "atexit", False)
        self.cuda = cuda
        self.address = library().vramfs_mapping_address(handle) + start
        self.size = max(library().vramfs_mapping_size(handle) - start, 0)
