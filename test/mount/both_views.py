"""The start of a file, f by default, as the page cache has it and as the volume does."""

import mmap
import os


def cached(length):
    with open("f", "rb") as file:
        return file.read(length)


def stored(length, name="f"):
    fd = os.open(name, os.O_RDONLY | os.O_DIRECT)
    with mmap.mmap(-1, length) as buffer:
        count = os.preadv(fd, [buffer], 0)
        os.close(fd)
        return buffer[:count]
