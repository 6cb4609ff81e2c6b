"""Open files on a backed volume, which is here. The argument is its folder."""

import ctypes
import os
import sys

from common import await_true

FOLDER = sys.argv[1]

fd = os.open("gone", os.O_RDWR | os.O_CREAT, 0)
os.unlink("gone")
os.write(fd, b"still here")
os.ftruncate(fd, 5)
os.fchmod(fd, 0o600)
assert (os.pread(fd, 99, 0), os.fstat(fd).st_nlink) == (b"still", 0)
os.close(fd)

with open("late", "wb") as file:
    file.write(b"old")
fd = os.open("late", os.O_RDWR)
os.chmod("late", 0o400)
os.rename(f"{FOLDER}/late", f"{FOLDER}/moved")
os.write(fd, b"new")
os.close(fd)
with open(f"{FOLDER}/moved", "rb") as file:
    assert file.read() == b"new"

fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600)
os.write(fd, b"unnamed")
assert os.listdir(".") == ["moved"]
AT_FDCWD, AT_SYMLINK_FOLLOW = -100, 0x400
link = b"/proc/self/fd/%d" % fd
assert not ctypes.CDLL(None).linkat(AT_FDCWD, link, AT_FDCWD, b"named", AT_SYMLINK_FOLLOW)
os.close(fd)
assert os.path.getsize(f"{FOLDER}/named") == 7

os.mkdir("dir")
fd = os.open("dir", os.O_RDONLY)
os.fsync(fd)
os.rmdir("dir")
assert os.fstat(fd).st_nlink == 0
os.close(fd)


def held_files():
    with open(".vramfs/stats", encoding="utf-8") as stats:
        table = "/proc/%s/fd" % dict(line.split(None, 1) for line in stats)["pid"].strip()
    links = [os.path.realpath(f"{table}/{name}") for name in os.listdir(table)]
    return [link for link in links if link.startswith(FOLDER + "/")]


os.stat("named")
await_true(lambda: not held_files())
