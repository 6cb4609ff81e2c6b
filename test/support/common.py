"""What the Python scripts of the mount tests share."""

import mmap
import os
import time


def await_true(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno
    return 0


def stored(length, name="f"):
    """The start of a file as the volume has it, whatever the page cache holds."""
    fd = os.open(name, os.O_RDONLY | os.O_DIRECT)
    with mmap.mmap(-1, length) as buffer:
        count = os.preadv(fd, [buffer], 0)
        os.close(fd)
        return buffer[:count]
