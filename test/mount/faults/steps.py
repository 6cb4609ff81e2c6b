"""
The workload. A step reads from one folder of samples, makes files only in OUT, and returns what it
saw. It raises OSError or Refused if the volume gives an error.
"""

import fcntl
import json
import mmap
import os
import random
import signal

from volume import IMAGE, MNT, Refused, evict_pages, image_files, read, run, text, write

CHUNK = 64 << 10
OUT = f"{MNT}/out"
CONTROL = f"{MNT}/.vramfs"

# Runs alternate between these, so that stale bytes from the last run give a wrong answer.
SAMPLES = [f"{MNT}/a", f"{MNT}/b"]
LOG = {folder: text(seed, 2 * CHUNK + 999) for seed, folder in enumerate(SAMPLES)}
FRESH = {folder: text(seed + 7, 3 * CHUNK + 50) for seed, folder in enumerate(SAMPLES)}
NOISE = {folder: random.Random(folder[-1]).randbytes(CHUNK + 1) for folder in SAMPLES}

STEPS = {}


def step(function):
    STEPS[function.__name__] = function
    return function


def make_samples():
    for folder in SAMPLES:
        os.makedirs(f"{folder}/tree/deeper")
        write(f"{folder}/log", LOG[folder])
        write(f"{folder}/tree/noise", NOISE[folder])
        write(f"{folder}/tree/deeper/note", LOG[folder][:700])
        os.symlink("noise", f"{folder}/tree/link")
        os.mkdir(f"{folder}/links")
        os.symlink("../tree/deeper", f"{folder}/links/folder")
        os.setxattr(f"{folder}/tree/noise", "user.colour", b"blue")
        run("vramctl", "encode", "-w", "76", "base64", f"{folder}/tree/noise", f"{folder}/base64")
        for ending in "tar.lz4", "tar.zst", "zip":
            run("vramctl", "archive", f"{folder}/own.{ending}", f"{folder}/tree")
        run("vramctl", "compress", "-k", f"{folder}/log")
        run("tar", "-czf", f"{folder}/foreign.tar.gz", "-C", folder, "tree")
    for words in ("grep", "timeout"), ("hash",):  # so that no kernel's test is still under way
        run("vramctl", *words, f"{SAMPLES[0]}/log")
    run("sync", *(f"{folder}/{name}" for folder in SAMPLES for name in os.listdir(folder)))


def may_hold(folder, name):
    """What each byte of a file may be after a step that failed, if it is not made in one go."""
    return [LOG[folder], FRESH[folder], b""] if name.startswith("partial") else None


class opened:
    def __init__(self, path, flags=os.O_RDWR | os.O_CREAT):
        self.fd = os.open(path, flags, 0o644)

    def __enter__(self):
        return self.fd

    def __exit__(self, *_):
        os.close(self.fd)


def put(fd, data, start, length):
    while length:
        done = os.pwrite(fd, data[start : start + length], start)
        start, length = start + done, length - done


@step
def write_and_read(folder):
    data = FRESH[folder]
    with opened(f"{OUT}/partial") as fd:
        put(fd, data, 0, 100)
        put(fd, data, 70000, len(data) - 70000)
        for i in range(8):
            put(fd, data, i * 5 % 8 * 8000, 1000)
        os.fsync(fd)
    return read(f"{OUT}/partial")


@step
def read_in_pieces(folder):
    with opened(f"{folder}/log", os.O_RDONLY) as fd:
        evict_pages(fd)
        scattered = [os.pread(fd, 4096, at) for at in (90000, 100, 65000)]
        return b"".join(scattered + [os.read(fd, 32 << 10) for _ in range(5)])


@step
def change_a_copy(folder):
    with opened(f"{folder}/log", os.O_RDONLY) as source, opened(f"{OUT}/partial") as fd:
        for start, end in (0, 2 * CHUNK), (2 * CHUNK + 1, len(LOG[folder])):
            while start < end:
                start += os.copy_file_range(source, fd, end - start, start, start)
        put(fd, FRESH[folder], 70000, 3000)
        os.ftruncate(fd, 100000)
        os.posix_fallocate(fd, 0, 3 * CHUNK)
        run("fallocate", "--punch-hole", "-o", "1000", "-l", "9000", f"{OUT}/partial")
        os.fsync(fd)
    return read(f"{OUT}/partial")


@step
def write_a_duplicate(folder):
    write(f"{OUT}/partial", LOG[folder])
    return read(f"{OUT}/partial")


@step
def store_to_a_mapping(folder):
    with opened(f"{OUT}/partial") as fd:
        put(fd, LOG[folder], 0, 8192)
        if not (child := os.fork()):
            try:
                with mmap.mmap(fd, 8192) as memory:
                    memory[4000:4200] = FRESH[folder][4000:4200]
                    memory.flush()
                os.fsync(fd)
                os._exit(0)
            finally:
                os._exit(1)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert ending in (0, 1, -signal.SIGBUS), ending
        if ending:
            raise Refused("the mapping failed")
    return read(f"{OUT}/partial")


@step
def change_names(_):
    os.makedirs(f"{OUT}/partial/inner")
    os.mknod(f"{OUT}/partial/first")
    os.symlink("first", f"{OUT}/partial/link")
    os.link(f"{OUT}/partial/first", f"{OUT}/partial/second")
    os.rename(f"{OUT}/partial/second", f"{OUT}/partial/inner/third")
    os.setxattr(f"{OUT}/partial/first", "user.colour", b"blue")
    run("setfacl", "-d", "-m", "u:7:r", f"{OUT}/partial/inner")
    with opened(f"{OUT}/partial/inner/heir") as fd:
        fcntl.lockf(fd, fcntl.LOCK_EX)
    seen = [
        os.readlink(f"{OUT}/partial/link"),
        os.getxattr(f"{OUT}/partial/inner/third", "user.colour"),
        os.listxattr(f"{OUT}/partial/inner/heir"),
        sorted(os.listdir(f"{OUT}/partial")),
    ]
    return repr(seen).encode()


def command(name, line):
    STEPS[name] = lambda folder: run("vramctl", *line.format(folder, out=OUT, mnt=MNT).split())


command("grep_count", "grep -Fc timeout {}/log")
command("grep_lines", "grep -En -B1 time(out|d).1[0-9]7 {}/log")
command("grep_tree", "grep -rlw --include=n* GET {}/tree")
command("grep_links", "grep -Rlw --include=n* GET {0}/tree/deeper/note {0}/links")
command("grep_in_helper", r"grep -c \(ab\)\1 {}/tree/deeper/note")
for algorithm in "xxh3", "blake3", "crc32c", "sha256":
    command(f"hash_{algorithm}", f"hash -r -a {algorithm} {{0}}/log {{0}}/tree")
command("hash_on_device", "hash -a sha256 --run-on device {0}/log {0}/tree/noise")
command("encode", "encode hex {}/log {out}/hex")
command("decode", "decode base64 {}/base64 {out}/bytes")
for ending in "tar", "tar.lz4", "tar.gz", "tar.zst", "zip":
    command(f"archive_{ending}", f"archive {{out}}/made.{ending} {{0}}/log {{0}}/tree")
for name in "own.tar.lz4", "own.tar.zst", "own.zip", "foreign.tar.gz":
    command(f"extract_{name}", f"extract {{}}/{name} -C {{out}}")
command("archive_some", "archive {out}/made.tar --exclude=noise {0}/tree {0}/links")
command("extract_some", "extract {}/own.tar.zst -C {out} --exclude=noise")
command("compress", "compress -o {out}/log.zst {}/log")
command("decompress", "decompress -o {out}/log {}/log.zst")
command("grep_compressed", "grep --decompress -n timeout.1 {}/log.zst")
command("grep_perl", r"grep -oP timeout.\K1\d {}/log")
command("fsck", "fsck {mnt}")


@step
def command_file(folder):
    with opened(f"{CONTROL}/hash", os.O_RDWR) as fd:
        os.write(fd, f"{folder[len(MNT):]}/log\n".encode())
        answer = os.read(fd, 4096)
    if not answer or b"hash: " in answer:
        raise Refused(answer.decode())
    return answer


@step
def background_job(folder):
    request = {"op": "search", "pattern": "timeout 1", "count": True, "paths": folder[len(MNT) :]}
    with opened(f"{CONTROL}/jobs/pending/job.json", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, json.dumps(request).encode())
    result = read(f"{CONTROL}/jobs/job/result.json")
    status = json.loads(read(f"{CONTROL}/jobs/job/status.json"))
    if status["state"] != "done":
        raise Refused(status["error"])
    return json.dumps(json.loads(result)["files"]).encode()


@step
def reports(folder):
    """They differ from run to run, so each only has to be whole."""
    for name in "stats.json", "trace.json", f"chunks{folder[len(MNT):]}/log":
        json.loads(read(f"{CONTROL}/{name}"))
    assert read(f"{CONTROL}/metrics").endswith(b"\n")
    try:
        json.loads(run("vramctl", "jobs", "--json", MNT))
    except Refused as refusal:
        raise Refused(str(refusal)) from None  # what it printed is the error, as JSON
    return b""


@step
def library(folder):
    run("libcopy", f"{folder}/log", f"{OUT}/partial")
    return read(f"{OUT}/partial")


@step
def resize(folder):
    """The new file lies in the new memory, and so has to move."""
    run("vramctl", "resize", MNT, "8M")
    with opened(f"{OUT}/filler") as filler:
        os.unlink(f"{OUT}/filler")
        os.posix_fallocate(filler, 0, 4 << 20)
        write(f"{OUT}/partial", FRESH[folder])
    run("vramctl", "resize", MNT, "4M")
    return read(f"{OUT}/partial")


@step
def release(folder):
    write(f"{OUT}/partial", LOG[folder])
    try:
        run("vramctl", "release", MNT)
        with opened(f"{OUT}/partial") as fd:
            put(fd, FRESH[folder], 70000, 3000)
    finally:
        run("vramctl", "reclaim", MNT)
    run("vramctl", "fetch", f"{OUT}/partial")
    return read(f"{OUT}/partial")


@step
def save(folder):
    write(f"{OUT}/partial", FRESH[folder])
    before = read(IMAGE)
    try:
        run("vramctl", "save", MNT)
    except Refused:
        if read(IMAGE) != before:  # only the answer may have failed
            assert image_files()["out/partial"] == FRESH[folder], "a bad image replaced a good one"
        raise
    return repr(sorted(image_files().items())).encode()
