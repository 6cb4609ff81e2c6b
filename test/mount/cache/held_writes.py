"""held_writes.py CASE: the cases of coherence.bats, in an empty volume of vramfs-faulty."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from common import await_true, stored
from panel import STALLS, Panel

PAGE, MIB = 1 << 12, 1 << 20
SIZE = 12 * PAGE
PANEL = Panel.at(os.environ["VRAMFS_FAULT_PANEL"])
LIBC = ctypes.CDLL(None)


@contextmanager
def opened(flags, name="f"):
    fd = os.open(name, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def cached(length=SIZE):
    with opened(os.O_RDONLY) as fd:
        return os.pread(fd, length, 0)


def make_cached_file():
    Path("f").unlink(missing_ok=True)
    Path("f").write_bytes(b"a" * SIZE)
    os.truncate("f", 40 * MIB)
    assert cached() == b"a" * SIZE


@contextmanager
def held(request, call, *arguments):
    """Makes the call on another thread, and holds up its first request of that kind."""
    with ThreadPoolExecutor() as pool:
        PANEL.stalled = 0
        PANEL.stall = STALLS[request]
        done = pool.submit(call, *arguments)
        try:
            await_true(lambda: PANEL.stalled)
            yield pool
        finally:
            PANEL.stall = STALLS["none"]
        done.result()


def disturb_unsent_write(disturb):
    """The kernel has copied two pages of the write, and waits for its third to be read."""
    Path("source").write_bytes(b"b" * PAGE)
    for access in os.O_WRONLY, os.O_RDWR:
        make_cached_file()
        with opened(access) as writer, opened(os.O_RDONLY, "source") as source:
            os.posix_fadvise(source, 0, 0, os.POSIX_FADV_DONTNEED)
            with mmap.mmap(source, PAGE, mmap.MAP_PRIVATE, mmap.PROT_READ) as tail:
                with held("read", os.pwritev, writer, [b"b" * (2 * PAGE - 100), tail], 100) as pool:
                    disturbed = pool.submit(disturb)
                    if disturb is not write_by_library:  # which may have to wait for the write
                        disturbed.result()
                    time.sleep(0.2)
                    cached()
                disturbed.result()
            wanted = b"a" * 100 + b"b" * (3 * PAGE - 100) + b"a" * (SIZE - 3 * PAGE)
            assert cached() == wanted
            assert stored(SIZE) == wanted


def die_with_file_open():
    code = "import os; os.open('f', os.O_RDWR); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-Sc", code]).returncode == -signal.SIGKILL


def map_with_any_flags():
    for flags in os.O_RDONLY, os.O_RDONLY | os.O_DIRECT:
        with opened(flags) as fd:
            for sharing in mmap.MAP_PRIVATE, mmap.MAP_SHARED:
                mmap.mmap(fd, PAGE, sharing, mmap.PROT_READ).close()


def fill_the_cache():
    Path("filler").touch()
    os.truncate("filler", 192 * MIB)
    with opened(os.O_RDONLY, "filler") as fd:
        while os.read(fd, MIB):
            pass
    os.unlink("filler")


def write_by_library():
    subprocess.run(["libcopy", "byte", "f"], check=True)


def killed():
    disturb_unsent_write(die_with_file_open)


def mapped():
    disturb_unsent_write(map_with_any_flags)


def evicted():
    disturb_unsent_write(fill_the_cache)


def library():
    Path("byte").write_bytes(b"a")
    disturb_unsent_write(write_by_library)


def write_back():
    """A worker has the write's bytes. A store to them, and its write-back, come after that."""
    make_cached_file()
    with opened(os.O_RDWR) as fd, mmap.mmap(fd, SIZE) as mapping:
        with held("write", os.pwrite, fd, b"bbbb", 100) as pool:
            assert mapping[100:104] == b"bbbb"
            mapping[101] = ord("c")
            pool.submit(LIBC.sync_file_range, fd, ctypes.c_int64(0), ctypes.c_int64(0), 2)
            time.sleep(0.3)
    assert stored(PAGE)[99:105] == cached()[99:105] == b"abcbba"


globals()[sys.argv[1]]()
