"""killed_writer.py FILE DAEMON [shared]: a writer dies while its write waits for the daemon."""

import glob
import mmap
import os
import signal
import sys

from common import await_true

PF_EXITING = 4


def stat_fields(path):
    try:
        with open(path) as file:
            return file.read().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_stopped(process):
    threads = map(stat_fields, glob.glob(f"/proc/{process}/task/*/stat"))
    return all(fields[0] == "T" for fields in threads if fields)


def write_and_die(fd, daemon):
    contents = os.read(fd, os.fstat(fd).st_size)
    with mmap.mmap(fd, 0) as mapping:  # the kernel then keeps the bytes of a failed write
        mapping[-100:] = contents[-100:]
        assert mapping[:] == contents
    os.pwrite(fd, contents[:1], 0)  # after this, a write needs no other request
    data = b"x" * 130000
    os.kill(daemon, signal.SIGSTOP)
    await_true(lambda: is_stopped(daemon))
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    os.pwrite(fd, data, 786432)


def main(path, daemon, shared):
    """With `shared`, the parent has the same descriptor, so the writer's death closes nothing."""
    fd = os.open(path, os.O_RDWR) if shared else None
    contents = os.pread(fd, 2 << 20, 0) if shared else None
    writer = os.fork()
    if not writer:
        write_and_die(fd if shared else os.open(path, os.O_RDWR), daemon)
        os._exit(1)
    try:
        await_true(lambda: int(stat_fields(f"/proc/{writer}/stat")[6]) & PF_EXITING)
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) == -signal.SIGALRM
    if shared:
        os.fsync(fd)
        assert os.pread(fd, 2 << 20, 0) == contents


main(sys.argv[1], int(sys.argv[2]), sys.argv[3:] == ["shared"])
