"""
Uses a directory through the mount, which is here, while it keeps changing places with a symlink.

    swap_race.py FOLDER OUTSIDE
"""

import contextlib
import ctypes
import os
import sys
import threading

FOLDER, OUTSIDE = sys.argv[1:]
RENAME_EXCHANGE = 2

os.mkdir("dir")
with open("dir/file", "w", encoding="ascii") as file:
    file.write("public")
os.symlink(OUTSIDE, "link")
inside, folder = os.open("dir", os.O_RDONLY), os.open(FOLDER, os.O_RDONLY)
done = threading.Event()


def swap():
    while not done.is_set():
        ctypes.CDLL(None).renameat2(folder, b"dir", folder, b"link", RENAME_EXCHANGE)


thread = threading.Thread(target=swap)
thread.start()
seen = set()
for turn in range(2000):
    with contextlib.suppress(OSError):
        os.mkdir(f"made-{turn}", dir_fd=inside)
    with contextlib.suppress(OSError), open(os.open("file", os.O_RDONLY, dir_fd=inside)) as file:
        seen.add(file.read())
done.set()
thread.join()
assert seen == {"public"}, seen
