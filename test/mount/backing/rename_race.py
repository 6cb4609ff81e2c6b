"""Renames a directory through the mount, which is here, while others look its names up."""

import os
import threading
import time

os.mkdir("a")
os.close(os.open("a/file", os.O_CREAT))
inside = os.open("a", os.O_RDONLY)
done = threading.Event()


def look(name):
    while not done.is_set():
        os.access(name, os.F_OK)


for looked_at in "abab":
    threading.Thread(target=look, args=looked_at).start()
try:
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        for old, new in "ab", "ba":
            os.rename(old, new)
            os.stat("file", dir_fd=inside)
finally:
    done.set()
