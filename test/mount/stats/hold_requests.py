"""
Takes the waiting requests of a stopped daemon, as one that hangs in its work would have.

    hold_requests.py PID FLAG

No signal ends a call whose request has been read. FLAG is made once they are held, and when it is
removed they fail with EIO.
"""

import contextlib
import ctypes
import errno
import os
import select
import struct
import sys
import time
from pathlib import Path

PIDFD_GETFD = 438


def borrow_connection(pid):
    number = next(
        int(link.name)
        for link in Path(f"/proc/{pid}/fd").iterdir()
        if os.readlink(link) == "/dev/fuse"
    )
    fuse = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_GETFD, os.pidfd_open(pid), number, 0)
    assert fuse >= 0, os.strerror(ctypes.get_errno())
    return fuse


def main(pid, flag):
    fuse, held = borrow_connection(pid), []
    while select.select([fuse], [], [], 0)[0]:
        held += struct.unpack_from("=8xQ", os.read(fuse, 32 << 20))
    flag.touch()
    while flag.exists():
        time.sleep(0.05)
    for unique in held:
        with contextlib.suppress(OSError):  # some take no answer
            os.write(fuse, struct.pack("=IiQ", 16, -errno.EIO, unique))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
