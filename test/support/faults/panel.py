"""Steers vramfs-faulty; see panel.h. As a program: panel.py FILE [FIELD=VALUE]..., in order."""

import ctypes
import mmap
import os
import sys
import time

OPENCL, ALLOCATION = 1, 2
WIPE, REVIVE = 1, 2


class Panel(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in "layer countdown lasting fired slept order slab events buffers".split()
    ]

    @classmethod
    def at(cls, path):
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(fd, ctypes.sizeof(cls))
        memory = mmap.mmap(fd, 0)
        os.close(fd)
        return cls.from_buffer(memory)

    def arm(self, layer, call, lasting):
        self.countdown, self.lasting, self.fired = call, lasting, 0
        self.layer = layer

    def disarm(self):
        """Returns whether a call has failed."""
        self.layer = 0
        return self.fired > 0

    def give(self, order):
        self.order = order
        deadline = time.monotonic() + 60
        while self.order:
            assert time.monotonic() < deadline, "the daemon takes no orders"
            time.sleep(0.0005)


if __name__ == "__main__":
    panel = Panel.at(sys.argv[1])
    for field, value in (word.split("=") for word in sys.argv[2:]):
        if field == "order":
            panel.give({"wipe": WIPE}[value])
        else:
            getattr(panel, field)
            setattr(panel, field, {"opencl": OPENCL}.get(value) or int(value))
