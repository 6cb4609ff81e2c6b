"""Usage: watch.py DIRECTORY... -- COMMAND...

Runs the command, and prints the inotify events that it raised, as lines of "EVENT PATH".
"""

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Iterator

EVENTS = {0x2: "modify", 0x8: "close_write", 0x80: "moved_to", 0x100: "create"}
HEADER = struct.Struct("iIII")


def read_events(fd: int) -> Iterator[tuple[int, int, str]]:
    while True:
        try:
            data = os.read(fd, 65536)
        except BlockingIOError:
            return
        while data:
            watch, mask, _, length = HEADER.unpack_from(data)
            name, data = data[HEADER.size :][:length], data[HEADER.size + length :]
            yield watch, mask, os.fsdecode(name.rstrip(b"\0"))


def main() -> None:
    libc = ctypes.CDLL(None)
    split = sys.argv.index("--")
    fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    watches = {
        libc.inotify_add_watch(fd, os.fsencode(path), sum(EVENTS)): path
        for path in sys.argv[1:split]
    }
    assert -1 not in watches
    status = subprocess.call(sys.argv[split + 1 :])
    for watch, mask, name in read_events(fd):
        for bit, event in EVENTS.items():
            if mask & bit:
                print(event, os.path.join(watches[watch], name))
    sys.exit(status)


main()
