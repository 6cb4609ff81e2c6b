"""Opening a file to read, and replacing one whole."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Union

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

_DESCRIPTORS = "/proc/thread-self/fd"


class File(NamedTuple):
    fd: int
    name: str  # as the caller gave it, for messages
    size: int  # when it was opened


def listed(paths: AnyPath | Iterable[AnyPath]) -> list[AnyPath]:
    return [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)


def _require_regular(mode: int, name: str) -> None:
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file", name)


@contextlib.contextmanager
def reading(path: AnyPath) -> Iterator[File]:
    name = os.fsdecode(path)
    # Opening a FIFO would wait for a writer.
    fd = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(fd)
        _require_regular(status.st_mode, name)
        yield File(fd, name, status.st_size)
    finally:
        os.close(fd)


def _permissions(name: str) -> int | None:
    try:
        mode = os.stat(name).st_mode
    except FileNotFoundError:
        if os.path.basename(name):
            return None
        mode = stat.S_IFDIR
    _require_regular(mode, name)
    return mode & 0o777


def _open_unnamed(folder: str, mode: int) -> int | None:
    """Opens an O_TMPFILE file. None if the filesystem has none, or no /proc can link it."""
    if os.path.isdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_RDWR | os.O_TMPFILE, mode)
    return None


@contextlib.contextmanager
def _creating(name: str, mode: int) -> Iterator[int]:
    """Where possible, the file is named only after the block, so a killed program leaves none."""
    unnamed = _open_unnamed(os.path.dirname(name), mode)
    fd = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode) if unnamed is None else unnamed
    try:
        yield fd
        if unnamed is not None:
            # Python follows the link only if given a directory descriptor, which is unused here.
            os.link(f"{_DESCRIPTORS}/{fd}", name, src_dir_fd=fd, follow_symlinks=True)
    finally:
        os.close(fd)


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[File]:
    """A new file that takes the name if the block succeeds, and is removed if it fails.

    A symbolic link is replaced, and not followed: in a Hugging Face cache it leads to a blob that
    is named by its digest, and that other snapshots share.
    """
    name = os.fsdecode(path)
    mode = _permissions(name)
    folder = os.path.realpath(os.path.dirname(name))
    target = os.path.join(folder, os.path.basename(name))
    temporary = os.path.join(folder, f".vramfs-{os.urandom(8).hex()}.tmp")
    try:
        with _creating(temporary, 0o666 if mode is None else mode) as fd:
            if mode is not None:
                os.fchmod(fd, mode)
            yield File(fd, name, 0)
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, name) from None
        raise
