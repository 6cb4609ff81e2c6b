"""partial_changes.py CASE: the cases of partial.bats, in the root of an empty volume."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import signal
import subprocess
import sys
import time

from common import await_true, error_of, stored

CHUNK, MIB = 1 << 16, 1 << 20
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
CTL_SEAL, CTL_UNSEAL = 0x56C4, 0x56C5
LIBC = ctypes.CDLL(None, use_errno=True)


def fallocate(fd, mode, offset, length):
    if LIBC.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)):
        raise OSError(ctypes.get_errno(), "fallocate")


def cached(length):
    with open("f", "rb") as file:
        return file.read(length)


def share_on_full_volume(size, own=None):
    """Makes f, whose chunks cannot be changed but for the reserved (offset, length) of `own`."""
    with open("original", "wb") as file:
        file.write(b"a" * size)
    subprocess.run(["cp", "original", "f"], check=True)
    fd = os.open("f", os.O_RDWR)
    if own:
        fallocate(fd, 0, *own)
    filler = os.open("filler", os.O_WRONLY | os.O_CREAT)
    while not (code := error_of(os.write, filler, b"x" * CHUNK)):
        pass
    assert code == errno.ENOSPC
    os.close(filler)
    return fd


@contextlib.contextmanager
def meanwhile(step):
    """Has another process repeat the step, which must not fail."""
    child = os.fork()
    if not child:
        try:
            while True:
                step()
        finally:
            os._exit(1)
    try:
        yield
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    assert os.waitstatus_to_exitcode(status) == -signal.SIGKILL


def edge_pages():
    with open("letters", "wb") as file:
        file.write(b"A" * 512 + b"B" * 512)
    letters = os.open("letters", os.O_RDONLY | os.O_DIRECT)
    fd = share_on_full_volume(4 * CHUNK, own=(0, CHUNK))
    assert error_of(os.pwrite, fd, b"x", 3 * CHUNK) == errno.ENOSPC
    mapping = mmap.mmap(fd, 0)
    for mode in KEEP_SIZE | PUNCH_HOLE, ZERO_RANGE:

        def refuse():
            assert error_of(fallocate, fd, mode, 2048, 150000) == errno.ENOSPC

        with meanwhile(refuse), meanwhile(lambda: open("f").close()):
            for turn in range(1000):
                assert os.preadv(letters, [memoryview(mapping)[:512]], turn % 2 * 512) == 512
                assert mapping[:512] == (b"A", b"B")[turn % 2] * 512


def direct_write(parallel=False):
    """The kernel sends each MiB as a request: the second is refused whole, or in part."""
    share_on_full_volume(2 * MIB, own=(0, MIB))
    writer, reader = os.open("f", os.O_WRONLY | os.O_DIRECT), os.open("f", os.O_RDONLY)
    with meanwhile(lambda: os.pread(reader, 1, MIB - 1)):
        for turn in range(100):
            offset, letter = turn % 2 * (MIB - CHUNK), bytes([ord("A") + turn % 26])
            with mmap.mmap(-1, 2 * MIB - offset) as data:
                data[:] = letter * len(data)
                if parallel:
                    assert error_of(os.pwrite, writer, data, offset) == errno.ENOSPC
                else:
                    assert os.pwrite(writer, data, offset) == MIB - offset
            assert os.pread(reader, 2, MIB - 1) == letter + b"a"


def submitted_direct_write():
    """The kernel would turn a short count for a write that came by io_submit() into EIO."""
    share_on_full_volume(2 * MIB, own=(0, MIB))
    job = ["--name=w", "--filename=f", "--rw=write", "--direct=1", "--ioengine=libaio"]
    place = [f"--offset={MIB - CHUNK}", f"--bs={2 * CHUNK}", f"--size={2 * CHUNK}"]
    done = subprocess.run(["fio", *job, *place], capture_output=True, text=True)
    assert "No space left on device" in done.stderr, done.stderr


def parallel_direct_write():
    direct_write(parallel=True)


def sealed_opens():
    """`vramctl unmount` seals the volume while it saves."""
    ctl = os.open(".vramfs/ctl", os.O_RDONLY)

    def seal():
        if not error_of(fcntl.ioctl, ctl, CTL_SEAL):
            time.sleep(0.0002)
            fcntl.ioctl(ctl, CTL_UNSEAL)

    def insist(call, *arguments):
        while (code := error_of(call, *arguments)) == errno.EROFS:
            pass
        assert not code

    def refused(flags):
        code = error_of(lambda: os.close(os.open("f", os.O_WRONLY | flags)))
        assert code in (0, errno.EROFS)
        return bool(code)

    refusals = 0
    with meanwhile(seal):
        while refusals < 2000:
            if refused(os.O_CREAT):
                refusals += 1
                assert "f" not in os.listdir()
                continue
            insist(os.truncate, "f", 4096)
            if refused(os.O_TRUNC):
                refusals += 1
                assert stored(4096) == bytes(4096)
            insist(os.unlink, "f")


def refused_open():
    for name, data in ("f", b"old"), ("source", b"new"):
        with open(name, "wb") as file:
            file.write(data)
    assert cached(3) == b"old"
    ctl = os.open(".vramfs/ctl", os.O_RDONLY)
    await_true(lambda: not error_of(fcntl.ioctl, ctl, CTL_SEAL))
    assert error_of(os.open, "f", os.O_WRONLY) == errno.EROFS
    fcntl.ioctl(ctl, CTL_UNSEAL)
    subprocess.run(["libcopy", "source", "f"], check=True)
    assert cached(3) == stored(3) == b"new"


globals()[sys.argv[1]]()
