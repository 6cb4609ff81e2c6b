"""full_volume.py CASE [ARGUMENT]: changes the file f through mappings, for over-limit.bats."""

import errno
import mmap
import os
import sys
from pathlib import Path

from common import error_of, stored

PAGE, MIB = 1 << 12, 1 << 20


def store(source):
    """Stores as most programs do, with no msync."""
    with open("f", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:] = Path(source).read_bytes()


def scatter():
    """Each store needs new nodes in the file's map."""
    places = range(0, 1 << 40, 1 << 36)
    with open("f", "r+b") as file:
        for place in places:
            with mmap.mmap(file.fileno(), PAGE, offset=place) as mapping:
                mapping[0] = 1
                mapping.flush()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert all(os.pread(file.fileno(), 1, place) == b"\1" for place in places)


def lose():
    fd = os.open("f", os.O_RDWR)
    with mmap.mmap(fd, 0) as mapping:
        mapping[: 32 * MIB] = b"k" * (32 * MIB)
        mapping.flush()
        for number, report in enumerate(
            [mapping.flush, lambda: os.fsync(fd), lambda: os.close(fd)]
        ):
            mapping[(40 + number) * MIB] = 1
            assert error_of(report) == errno.ENOSPC
    assert stored(32 * MIB) == b"k" * (32 * MIB)


def write_beside_store():
    """After a refusal, some kernels would read the page again, over the store."""
    with open("f", "r+b", buffering=0) as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[4 * MIB :] = b"k" * (20 * MIB)
        mapping.flush()
        for at, written in (0, b"write"), (MIB // 2, b"write".ljust(2 * PAGE - 5)):
            mapping[at : at + 5] = b"store"
            os.pwrite(file.fileno(), written, at + 5)
            assert os.pread(file.fileno(), 10, at) == b"storewrite"
    assert stored(PAGE)[:10] == stored(MIB)[MIB // 2 :][:10] == b"storewrite"


globals()[sys.argv[1]](*sys.argv[2:])
