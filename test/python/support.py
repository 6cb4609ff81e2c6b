"""What the cases share. They run at the root of a mount, and $WORK is a folder on the host."""

import ctypes
import gc
import json
import mmap
import os
import random
import subprocess
import sys
import unittest
from pathlib import Path

import vramfs

MIB = 1 << 20
ON_GPU = os.environ.get("VRAMFS_TEST_DEVICE", "cpu") == "gpu"
DEVICE = "cuda" if ON_GPU else "cpu"
FAST_PATH = "device" if ON_GPU else "shared"
WORK = Path(os.environ["WORK"])


def noise(length, seed=1):
    return random.Random(seed).randbytes(length)


def statistic(key):
    return json.loads(Path(".vramfs/stats.json").read_text())[key]


def link_bytes():
    return statistic("bytes_to_device") + statistic("bytes_from_device")


def is_mapped(address):
    """Whether an allocation of the library's, on the device under test, is at that address."""
    if ON_GPU:
        # Asked for CU_POINTER_ATTRIBUTE_MAPPED, the driver fails for an address it does not know.
        mapped = ctypes.c_uint64()
        ask = ctypes.CDLL("libcuda.so.1").cuPointerGetAttribute
        return ask(ctypes.byref(mapped), 13, ctypes.c_uint64(address)) == 0 and mapped.value != 0
    # A later mapping might take the address, but would not have that page in memory yet.
    page, resident = ctypes.c_void_p(address - address % mmap.PAGESIZE), ctypes.c_ubyte()
    status = ctypes.CDLL(None).mincore(page, ctypes.c_size_t(1), ctypes.byref(resident))
    return status == 0 and resident.value & 1 == 1


def shared_mappings():
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if "/memfd:" in line]
    return [(int(start, 16), int(end, 16)) for start, end in spans]


def safetensors_file(header, data=b""):
    """The header is bytes, or what JSON can hold."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def tensor_fields(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def run_python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


class Case(unittest.TestCase):
    def setUp(self):
        # Memory must come back by reference counts alone.
        gc.disable()
        self.addCleanup(gc.enable)

    def assert_path(self, path):
        transfer = vramfs.last_transfer()
        self.assertEqual(transfer.path, path, transfer.reason)
        self.assertEqual(bool(transfer.reason), path == "copy")

    def assert_bytes(self, found, wanted):
        """assertEqual would spend minutes on describing the difference."""
        self.assertEqual(len(found), len(wanted))
        self.assertTrue(found == wanted, "the bytes differ")
