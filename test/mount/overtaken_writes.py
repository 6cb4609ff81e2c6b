"""overtaken_writes.py CASE STALL_FILE: the cases of overtaken.bats, in an empty volume."""

import mmap
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import await_true, stored

PAGE, MIB = 1 << 12, 1 << 20
SIZE = 12 * PAGE
STALL, STALLED = Path(sys.argv[2]), Path(sys.argv[2] + "ed")

# (offset, length), each with a part of the first page.
SHAPES = [(100, 30000), (100, 4), (100, PAGE - 100), (0, 2 * PAGE)]


@contextmanager
def opened(flags, name="f"):
    fd = os.open(name, flags)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def cached_file(access=os.O_RDWR, size=SIZE):
    """A reader and a writer that use the page cache, which holds the first SIZE bytes."""
    Path("f").unlink(missing_ok=True)
    Path("f").write_bytes(b"a" * SIZE)
    with opened(os.O_RDONLY) as reader:
        assert os.read(reader, SIZE) == b"a" * SIZE
        with opened(access) as writer:
            os.ftruncate(writer, size)
            assert os.pread(reader, SIZE, 0) == b"a" * SIZE
            yield reader, writer


@contextmanager
def overtaken(reader, writer, shape, drop):
    """Holds a write in the daemon, until `drop` and a read have put old bytes in its first page."""
    offset, length = shape
    STALL.touch()
    with ThreadPoolExecutor() as pool:
        written = pool.submit(os.pwrite, writer, b"b" * length, offset)
        try:
            await_true(STALLED.exists)
            assert os.pread(reader, 1, offset) == b"b"
            dropped = pool.submit(drop)
            await_true(lambda: os.pread(reader, 1, offset) == b"a")
            yield dropped
        finally:
            STALLED.unlink()
        assert written.result() == length
        dropped.result()


def after_write(offset, length):
    return b"a" * offset + b"b" * length + b"a" * (SIZE - offset - length)


def overtake(drop, shapes=SHAPES, access=os.O_RDWR, size=SIZE, then=Future.result):
    for shape in shapes:
        with cached_file(access, size) as (reader, writer):
            with overtaken(reader, writer, shape, drop) as dropped:
                then(dropped)
                os.pread(reader, SIZE, 0)
            assert os.pread(reader, SIZE, 0) == stored(SIZE) == after_write(*shape), shape


def die_with_file_open(names=("f",)):
    code = "import os, sys; [os.open(n, os.O_RDWR) for n in sys.argv[1:]]; os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-Sc", code, *names]).returncode == -signal.SIGKILL


def map_direct_file():
    with opened(os.O_RDONLY) as fd:
        mmap.mmap(fd, PAGE, mmap.MAP_PRIVATE, mmap.PROT_READ).close()


def read_holes(name, size, step, length):
    Path(name).touch()
    os.truncate(name, size)
    with opened(os.O_RDONLY, name) as fd:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
        for offset in range(0, size, step):
            assert os.pread(fd, length, offset) == bytes(length)
    os.unlink(name)


def fill_the_cache():
    for number in range(8):
        read_holes(f"filler{number}", 24 * MIB, MIB, MIB)


def killed():
    overtake(die_with_file_open)


def mapped():
    overtake(map_direct_file, size=40 * MIB)


def evicted():
    overtake(fill_the_cache, SHAPES[:1], os.O_WRONLY)


def library():
    Path("byte").write_bytes(b"a")
    # Its last step, fsync, waits for the write.
    overtake(lambda: subprocess.check_call(["libcopy", "byte", "f"]), SHAPES[:3], then=id)


def many_fetches():
    for drop, size in (die_with_file_open, SIZE), (map_direct_file, 40 * MIB):
        with cached_file(size=size) as (reader, writer):
            with overtaken(reader, writer, (0, 2 * PAGE), drop) as dropped:
                dropped.result()
                os.pread(reader, SIZE, 0)
                read_holes("other", 24 * MIB, 2 * PAGE, 1)
            assert os.pread(reader, SIZE, 0) == after_write(0, 2 * PAGE), drop


def dirtied():
    with cached_file() as (reader, writer), mmap.mmap(writer, SIZE) as mapping:
        with overtaken(reader, writer, (100, 200), die_with_file_open) as dropped:
            dropped.result()
            mapping[0] = ord("c")
        wanted = b"c" + after_write(100, 200)[1:]
        assert mapping[:] == wanted
        mapping.flush()
        assert stored(SIZE) == wanted


def fetched_bytes():
    stats = dict(line.split(" ", 1) for line in Path(".vramfs/stats").read_text().splitlines())
    return int(stats["bytes_from_device"])


@contextmanager
def suspected(names):
    """Descriptors whose next writes may have been overtaken, for all that the daemon knows."""
    with ExitStack() as stack:
        for name in names:
            Path(name).write_bytes(b"a" * SIZE)
        fds = [stack.enter_context(opened(os.O_RDWR, name)) for name in names]
        die_with_file_open(names)
        for fd in fds:
            os.pread(fd, SIZE, 0)
        yield fds


def stuck_drop():
    with cached_file() as (reader, writer), suspected(["other"]) as (other,):
        # The write keeps its last page locked, since it has only a part of that.
        os.posix_fadvise(reader, 2 * PAGE, PAGE, os.POSIX_FADV_DONTNEED)
        with overtaken(reader, writer, (100, 2 * PAGE), die_with_file_open) as dropped:
            os.pwrite(other, b"b" * SIZE, 0)
            before = fetched_bytes()
            assert os.pread(other, PAGE, 0) == b"b" * PAGE
            assert fetched_bytes() > before and not dropped.done()
        assert os.pread(reader, SIZE, 0) == after_write(100, 2 * PAGE)


@contextmanager
def held_write_back(mapping, writer):
    """Has a write overtaken and its old page dirtied, and holds up the drop of that."""
    with ThreadPoolExecutor() as pool:
        STALL.touch()
        written = pool.submit(os.pwrite, writer, b"b" * 200, 100)
        try:
            await_true(STALLED.exists)
            die_with_file_open()
            assert mapping[100] == ord("a")
            mapping[0] = ord("c")
            STALL.touch()
            STALLED.unlink()
            await_true(STALLED.exists)
            yield
        finally:
            STALLED.unlink()
        assert written.result() == 200


def slow_drop():
    with cached_file() as (reader, writer), mmap.mmap(writer, SIZE) as mapping:
        with held_write_back(mapping, writer):
            time.sleep(1.5)
        assert os.pread(reader, SIZE, 0) == stored(SIZE) == b"c" + after_write(100, 200)[1:]


def crowd():
    names = [str(number) for number in range(40)]
    with cached_file() as (_, writer), mmap.mmap(writer, SIZE) as mapping, suspected(names) as fds:
        with ThreadPoolExecutor(len(fds)) as pool, held_write_back(mapping, writer):
            writes = [pool.submit(os.pwrite, fd, b"b" * SIZE, 0) for fd in fds]
            await_true(lambda: all(stored(1, name) == b"b" for name in names))
            assert sum(write.done() for write in writes) < 20  # one gives up every 10 seconds


def undisturbed():
    with cached_file() as (reader, one), opened(os.O_RDWR) as other, ExitStack() as stack:
        os.ftruncate(one, 40 * MIB)
        stack.enter_context(opened(os.O_RDWR))  # which passes the cache by
        os.posix_fadvise(reader, 0, 0, os.POSIX_FADV_RANDOM)
        os.pwrite(one, b"a", 0)
        die_with_file_open()
        for turn in range(20):
            if turn == 4:
                before = fetched_bytes()
            os.pread(reader, SIZE, 0)
            os.pwrite((one, other)[turn % 2], b"b" * 5000, 100)
        assert fetched_bytes() == before

        os.posix_fadvise(reader, 0, 0, os.POSIX_FADV_DONTNEED)
        os.pread(reader, SIZE, 0)
        read_holes("other", 24 * MIB, 2 * PAGE, 1)
        before = fetched_bytes()
        os.pwrite(one, b"b" * 5000, 100)
        assert os.pread(reader, SIZE, 0) == after_write(100, 5000)
        assert fetched_bytes() == before


globals()[sys.argv[1]]()
