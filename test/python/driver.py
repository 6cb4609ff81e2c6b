"""GPU memory with no array library, so that a mock of libcuda serves too."""

import ctypes
import errno
import os
import sys
from pathlib import Path
from unittest import mock

import vramfs
from support import MIB, Case, noise, run_python
from vramfs import _files, _transfers
from vramfs._memory import Memory
from vramfs._transfers import Range, Ranges

CUDA = ctypes.CDLL("libcuda.so.1")
DATA = noise(9 * MIB + 3)


def setUpModule():
    Path("data").write_bytes(DATA)


def call(name, *arguments):
    status = getattr(CUDA, name)(*arguments)
    assert status == 0, (name, status)


def device_bytes():
    total = ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceTotalMem_v2", ctypes.byref(total), 0)
    return total.value


def fetch(address, size):
    context, found = ctypes.c_void_p(), ctypes.create_string_buffer(size)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuMemcpyDtoH_v2", found, ctypes.c_uint64(address), ctypes.c_size_t(size))
    return found.raw


class Driver(Case):
    def test_the_array_interface_points_at_the_bytes(self):
        buffer = vramfs.read("data", "cuda", offset=1)
        self.assert_path("device")
        interface = buffer.__cuda_array_interface__
        self.assertEqual((interface["shape"], interface["typestr"]), ((len(DATA) - 1,), "|u1"))
        self.assert_bytes(fetch(interface["data"][0], len(buffer)), DATA[1:])

    def test_a_number_names_a_cuda_device(self):
        self.assertEqual(vramfs.read("data", 0).device, "cuda:0")
        self.assert_path("device")

    def test_a_hole_clears_its_bytes_and_no_others_at_the_far_end_of_an_allocation(self):
        size, span = device_bytes() // 8, 7 * MIB
        memory = Memory(size, 0)
        self.addCleanup(memory.detach)
        with open("hole", "wb") as hole:
            hole.truncate(span)
        for length in 1, MIB // 2, MIB // 2 + 1, MIB, span - 6:
            _transfers.begin()
            for name, start, count in ("data", 0, span), ("hole", 3, length):
                with _files.reading(name) as file:
                    _transfers.read(file, memory, Ranges([Range(0, size - span + start, count)]))
            self.assert_path("device")
            wanted = DATA[:3] + bytes(length) + DATA[3 + length : span]
            self.assert_bytes(fetch(memory.address + size - span, span), wanted)

    def test_the_context_outlasts_the_memory(self):
        done = run_python(
            "import ctypes, vramfs\n"
            "vramfs.read('data', 'cuda')\n"
            "flags, active = ctypes.c_uint(), ctypes.c_int()\n"
            "ask = ctypes.CDLL('libcuda.so.1').cuDevicePrimaryCtxGetState\n"
            "print(ask(0, ctypes.byref(flags), ctypes.byref(active)), active.value)\n"
        )
        self.assertEqual((done.stdout, done.stderr), ("0 1\n", ""))

    def test_room_that_torch_has_cached_is_taken_back(self):
        Path("holes").touch()
        os.truncate("holes", device_bytes() * 9 // 16)
        cache = [vramfs.read("holes", "cuda:0")]
        with self.assertRaises(OSError) as caught:
            vramfs.read("holes", "cuda:0")
        self.assertEqual(caught.exception.errno, errno.ENOMEM)
        torch = mock.Mock(**{"cuda.empty_cache": cache.clear})
        with mock.patch.dict(sys.modules, torch=torch):
            self.assertEqual(len(vramfs.read("holes", "cuda:0")), os.stat("holes").st_size)
