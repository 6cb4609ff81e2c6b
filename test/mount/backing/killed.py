"""
Changes files at random, with releases in between, until a timer kills the daemon. The folder must
then hold every change that returned, and any first part of the last one, since SIGKILL ends a write
between two pages.

    killed.py FOLDER PID SEED
"""

import os
import random
import signal
import subprocess
import sys
import threading

FOLDER, PID, SEED = sys.argv[1], int(sys.argv[2]), sys.argv[3]
chance = random.Random(SEED)
MOUNT = os.getcwd()
PAGE = 4096


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(fd, data, at):
    while data:
        count = os.pwrite(fd, data, at)
        data, at = data[count:], at + count


def change(fd, old):
    """Returns the contents after each step of a change, and a function that makes it."""
    at = chance.randrange(800) * PAGE
    if chance.random() < 0.1:
        return [old[:at].ljust(at, b"\0")], lambda: os.ftruncate(fd, at)
    data = chance.randbytes(chance.randrange(1, 16) * PAGE)
    head = old[:at].ljust(at, b"\0")
    ends = range(PAGE, len(data) + 1, PAGE)
    steps = [head + data[:end] + old[at + end :] for end in ends]
    return steps, lambda: write(fd, data, at)


fd = os.open(SEED, os.O_RDWR | os.O_CREAT)
done, steps = b"", []
changes = 0
try:
    while True:
        steps, make = change(fd, done)
        make()
        done = steps[-1]
        changes += 1
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        at = chance.randrange(len(done) + 1)
        assert os.pread(fd, 300_000, at) == done[at : at + 300_000]
        if chance.random() < 0.05:
            command = ["vramctl", chance.choice(["release", "reclaim"]), MOUNT]
            subprocess.run(command, capture_output=True, check=changes <= 100)
        if changes == 100:
            threading.Timer(chance.random() / 5, os.kill, (PID, signal.SIGKILL)).start()
except OSError:
    assert changes >= 100
assert read(f"{FOLDER}/{SEED}") in (done, *steps)
