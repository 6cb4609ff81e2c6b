"""
Deletes files in the folder while they are in use through the mount, which is here, and has new
ones take their inode numbers. The folder must be a fresh ext4, which reuses a number at once.

    reuse.py FOLDER
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
LINES = 2 << 20


def replace(old, new, remove, make):
    """The daemon keeps a file that was looked up, and so its number, for a second or two."""
    number = (FOLDER / old).stat().st_ino
    remove(FOLDER / old)
    for _ in range(100):
        make(FOLDER / new)
        if (FOLDER / new).stat().st_ino == number:
            os.stat(new)
            return
        remove(FOLDER / new)
        time.sleep(0.1)
    sys.exit(f"{new} never got the number of {old}")


def job_keeps_to_its_file():
    (FOLDER / "public").write_bytes(b"line: for all to read\n" * LINES)
    command = ["vramctl", "grep", "line", "public"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.read(1)
        secret = b"line: a secret of mine\n" * LINES
        replace("public", "secret", Path.unlink, lambda path: path.write_bytes(secret))
        found, said = job.communicate()
    assert b"secret" not in found, "the job has read the new file"
    assert b"changed while it was read" in said, said


def descriptor_keeps_to_its_directory():
    (FOLDER / "private").mkdir(0o700)
    os.mkdir("left")
    inside = os.open("left", os.O_PATH)
    replace("left", "private/inner", Path.rmdir, Path.mkdir)
    with contextlib.suppress(OSError):
        os.mkdir("intruder", dir_fd=inside)
    assert not os.listdir(FOLDER / "private/inner"), "the new directory was reached"


job_keeps_to_its_file()
descriptor_keeps_to_its_directory()
