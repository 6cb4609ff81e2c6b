"""random_life.py SEED STEPS: random changes and mappings in the current folder, against a model."""

import ctypes
import os
import random
import subprocess
import sys
import tempfile

MIB = 1 << 20
LARGEST = 3 * MIB
PUNCH_HOLE = 3
libc = ctypes.CDLL(None, use_errno=True)


def stored(name):
    command = ["dd", f"if={name}", "bs=1M", "iflag=direct", "status=none"]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


class Life:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.files = {}  # the bytes that each should have
        self.mappers = []
        self.shared = 0

    def data(self, length):
        unit = self.chance.choice([b"\0", b"a line that repeats\n", self.chance.randbytes(length)])
        return (unit * (length // len(unit) + 1))[:length]

    def span(self):
        start = self.chance.randrange(LARGEST)
        return start, self.chance.randint(1, min(LARGEST - start, 1 << self.chance.randint(8, 21)))

    def put(self, name, start, data):
        self.files[name].extend(bytes(max(0, start + len(data) - len(self.files[name]))))
        self.files[name][start : start + len(data)] = data

    def write(self, name, fd):
        start, length = self.span()
        data = self.data(length)
        assert os.pwrite(fd, data, start) == length
        self.put(name, start, data)

    def truncate(self, name, fd):
        size = self.span()[0]
        os.ftruncate(fd, size)
        self.put(name, size, b"")
        del self.files[name][size:]

    def reserve(self, name, fd):
        start, length = self.span()
        os.posix_fallocate(fd, start, length)
        self.put(name, start + length, b"")

    def punch(self, name, fd):
        start, length = self.span()
        assert not libc.fallocate(fd, PUNCH_HOLE, ctypes.c_long(start), ctypes.c_long(length))
        model = self.files[name]
        model[start : start + length] = bytes(len(model[start : start + length]))

    def clone(self, name, fd):
        source = self.chance.choice(list(self.files))
        if source != name:
            subprocess.run(["cp", source, name], check=True)
            self.files[name] = self.files[source].copy()

    def remove(self, name, fd):
        os.unlink(name)
        del self.files[name]

    def sync(self, name, fd):
        os.fsync(fd)

    def map(self, name, fd):
        output = tempfile.NamedTemporaryFile(dir=os.environ["WORK"])
        extent = f"{self.chance.choice([0, 56, 56, 56])}:1"
        command = ["gpumap", "-h", "-a", extent, "-o", output.name, name]
        mapper = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        said = mapper.stdout.readline()
        assert said == "shared\n" or "another alignment" in said or "empty" in said, said
        self.shared += said == "shared\n"
        self.mappers.append((mapper, output, bytes(self.files[name])))
        while len(self.mappers) > self.chance.randint(0, 2):
            self.unmap()

    def unmap(self):
        mapper, output, wanted = self.mappers.pop(self.chance.randrange(len(self.mappers)))
        with mapper, output:
            if self.chance.random() < 0.2:
                mapper.kill()
                return
            mapper.terminate()
            assert mapper.wait() == 0
            assert output.read() == wanted, "a mapping has changed"

    def hash(self, name, fd):
        ours = subprocess.run(["vramctl", "hash", name], stdout=subprocess.PIPE, check=True).stdout
        theirs = subprocess.run(
            ["xxhsum", "-H3", "--tag"], input=self.files[name], stdout=subprocess.PIPE, check=True
        ).stdout
        assert ours.split()[-1] == theirs.split()[-1], "the digest is wrong"

    def step(self):
        name = self.chance.choice("abc")
        changes = [self.truncate, self.reserve, self.punch, self.clone, self.remove, self.sync]
        action = self.chance.choice([*changes, self.hash, *[self.write, self.map] * 4])
        self.files.setdefault(name, bytearray())
        fd = os.open(name, os.O_RDWR | os.O_CREAT)
        action(name, fd)
        os.close(fd)
        if name in self.files:
            assert stored(name) == self.files[name], f"{name} is wrong after {action.__name__}"
        subprocess.run(["vramctl", "fsck", "."], stdout=subprocess.DEVNULL, check=True)


def main(seed, steps):
    life = Life(seed)
    try:
        for _ in range(steps):
            life.step()
        while life.mappers:
            life.unmap()
    finally:
        for mapper, *_ in life.mappers:
            mapper.kill()
    assert life.shared > steps // 10
    for name in life.files:
        os.unlink(name)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
