"""A mount of vramfs-faulty, and ways to look at it."""

import contextlib
import errno
import io
import json
import os
import random
import stat
import subprocess
import tarfile
import threading
import time

from panel import Panel

MNT, WORK = os.environ["MNT"], os.environ["WORK"]
IMAGE = f"{WORK}/image"
HANG_SECONDS = 120


class Refused(Exception):
    """An error that reached the caller, with what had been printed until then."""

    def __init__(self, message, output=b""):
        super().__init__(message)
        self.output = output


def run(*command):
    done = subprocess.run(command, capture_output=True, cwd=WORK, check=False)
    assert done.returncode >= 0, f"{command} died of signal {-done.returncode}"
    if done.returncode:
        assert done.stderr.strip(), f"{command} exited with {done.returncode}, and gave no reason"
        raise Refused(done.stderr.decode(), done.stdout)
    return done.stdout


def text(seed, size):
    """Lines that compress to about a third."""
    chance = random.Random(seed)
    words = ["GET", "POST", "timeout", "status=200", "/api/items", "abab"]
    lines = (f"{chance.choice(words)} {chance.getrandbits(16)} {seed}\n" for _ in range(size // 8))
    return "".join(lines).encode()[:size]


def write(path, data):
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def evict_pages(fd):
    """Makes the next read ask the volume, and not the page cache."""
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def read(path, cached=False):
    with open(path, "rb") as file:
        if not cached:
            evict_pages(file.fileno())
        return file.read()


def tree(root, cached=False):
    """Maps each name to its type and its bytes. The bytes are None if reading gives EIO."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            kind = stat.S_IFMT(os.lstat(path).st_mode)
            try:
                data = read(path, cached) if kind == stat.S_IFREG else b""
            except OSError as error:
                assert error.errno == errno.EIO, error
                data = None
            found[os.path.relpath(path, root)] = (kind, data)
    return found


def image_files(path=IMAGE):
    with tarfile.open(fileobj=io.BytesIO(run("lz4", "-dc", path))) as tar:
        return {os.path.normpath(m.name): tar.extractfile(m).read() for m in tar if m.isfile()}


class Volume:
    def __init__(self, size, *options):
        self.backing = options[options.index("--backing") + 1] if "--backing" in options else None
        self.uses_disk = bool(self.backing) or "--spill" in options
        image = [] if self.backing else ["--image", IMAGE]
        self.arguments = [size, "--foreground", *image, *options]
        self.panel = Panel.at(f"{WORK}/panel")
        self.daemon = None
        self.progress = time.monotonic()
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        """Nothing but the daemon's end frees a caller that is stuck in a request."""
        while time.monotonic() < self.progress + HANG_SECONDS:
            time.sleep(1)
        print("the daemon hangs", flush=True)
        self.daemon.kill()

    def start(self):
        """Returns whether it has mounted; if not, it has exited."""
        self.progress = time.monotonic()
        self.panel.events = self.panel.buffers = 0
        with open(f"{WORK}/faulty.log", "wb") as log:
            self.daemon = subprocess.Popen(
                ["vramfs", MNT, *self.arguments],
                executable=f"{WORK}/faulty/vramfs",
                cwd=WORK,
                stdout=log,
                stderr=log,
                env={**os.environ, "VRAMFS_FAULT_PANEL": f"{WORK}/panel"},
            )
        while self.daemon.poll() is None and not self.ready():
            time.sleep(0.005)
        return self.daemon.poll() is None

    def ready(self):
        """The daemon's last step in starting is to change its directory to /."""
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{self.daemon.pid}/cwd") == "/"

    def listed(self):
        return f" {MNT} ".encode() in read("/proc/self/mounts")

    def log(self):
        return read(f"{WORK}/faulty.log").decode().splitlines()

    def errors(self):
        return [line for line in self.log() if not line.startswith("vramfs: warning: ")]

    def kernel_failed(self):
        """Whether a failed call left a kernel's work to the host, which is only a warning."""
        return any("on the host, slowly; it will be tried again" in line for line in self.log())

    def unmount(self):
        run(*(["fusermount3", "-u"] if os.geteuid() else ["umount", "-i"]), MNT)

    def await_exit(self, status=0):
        assert (
            self.daemon.wait() == status
        ), f"exit status {self.daemon.returncode}: {self.errors()}"
        assert not self.listed(), "a mount is left"
        assert (self.panel.events, self.panel.buffers) == (0, 0), "events or buffers are left"

    def stop(self):
        self.unmount()
        self.await_exit()

    def abandon(self):
        if self.daemon and self.daemon.poll() is None:
            self.daemon.kill()
            self.daemon.wait()
        if self.listed():
            subprocess.run(["fusermount3", "-uz", MNT], check=False)

    def stats(self):
        return json.loads(read(f"{MNT}/.vramfs/stats.json"))

    def holdings(self):
        """What must come back to where it was, once the files of a run are deleted."""
        stats = self.stats()
        keys = ["inodes", "logical_bytes", "used_bytes", "metadata_bytes"]
        if self.uses_disk:  # whose chunks come and go; fsck counts them
            keys = [] if self.backing else keys[:2]
        return {
            **{key: stats[key] for key in keys},
            "events": self.panel.events,
            "buffers beside arenas": self.panel.buffers - stats["arenas"],
            "jobs": len(os.listdir(f"{MNT}/.vramfs/jobs")),
        }

    def check_for_leaks(self, before):
        """The kernel closes and forgets files late."""
        deadline = time.monotonic() + 20
        while more := {k: v - before[k] for k, v in self.holdings().items() if v > before[k]}:
            assert time.monotonic() < deadline, f"leaked: {more}"
            time.sleep(0.001)
