"""GPU memory with no array library, so that a mock of libcuda serves too."""

import ctypes
import errno
import os
import sys
from pathlib import Path
from unittest import mock

import vramfs
from support import MIB, Case, noise, run_python

CUDA = ctypes.CDLL("libcuda.so.1")
DATA = noise(9 * MIB + 3)


def setUpModule():
    Path("data").write_bytes(DATA)


class Driver(Case):
    def call(self, name, *arguments):
        self.assertEqual(getattr(CUDA, name)(*arguments), 0, name)

    def test_the_array_interface_points_at_the_bytes(self):
        buffer = vramfs.read("data", "cuda", offset=1)
        self.assert_path("device")
        interface = buffer.__cuda_array_interface__
        self.assertEqual((interface["shape"], interface["typestr"]), ((len(DATA) - 1,), "|u1"))
        context, found = ctypes.c_void_p(), ctypes.create_string_buffer(len(buffer))
        address = ctypes.c_uint64(interface["data"][0])
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuMemcpyDtoH_v2", found, address, ctypes.c_size_t(len(found)))
        self.assert_bytes(found.raw, DATA[1:])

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
        total = ctypes.c_size_t()
        self.call("cuInit", 0)
        self.call("cuDeviceTotalMem_v2", ctypes.byref(total), 0)
        Path("holes").touch()
        os.truncate("holes", total.value * 9 // 16)
        cache = [vramfs.read("holes", "cuda:0")]
        with self.assertRaises(OSError) as caught:
            vramfs.read("holes", "cuda:0")
        self.assertEqual(caught.exception.errno, errno.ENOMEM)
        torch = mock.Mock(**{"cuda.empty_cache": cache.clear})
        with mock.patch.dict(sys.modules, torch=torch):
            self.assertEqual(len(vramfs.read("holes", "cuda:0")), os.stat("holes").st_size)
