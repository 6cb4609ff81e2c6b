"""
Steers vramfs-faulty; see panel.h. As a program it sets or prints each field, in the order given:

    panel.py FILE [FIELD=VALUE | FIELD]...
"""

import ctypes
import mmap
import os
import sys
import time

OPENCL, ALLOCATION = 1, 2
LAYERS = {"opencl": OPENCL, "allocation": ALLOCATION, "disk": 4, "full": 5}
WIPE, REVIVE = 1, 2
STALLS = {"none": 0, "disk": 1, "read": 2, "write": 3, "copy": 4}
NAMED_VALUES = {"layer": LAYERS, "stall": STALLS}

FIELDS = """
    layer countdown lasting calls fired
    events buffers last_context full_context
    slept order slab
    stall stalled saves_begun
""".split()


class Panel(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in FIELDS]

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
        """Returns when the daemon has carried out the order."""
        self.order = order
        deadline = time.monotonic() + 60
        while self.order:
            assert time.monotonic() < deadline, "the daemon takes no orders"
            time.sleep(0.0005)


if __name__ == "__main__":
    panel = Panel.at(sys.argv[1])
    for field, _, value in (word.partition("=") for word in sys.argv[2:]):
        assert field in FIELDS, field
        if not value:
            print(getattr(panel, field))
        elif field == "order":
            panel.give({"wipe": WIPE}[value])
        else:
            setattr(panel, field, int(NAMED_VALUES.get(field, {}).get(value, value)))
