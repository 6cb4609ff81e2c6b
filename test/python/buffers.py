"""read(), and who may hold its result."""

import copy
import ctypes
import errno
import os
import pickle
import struct
import threading
from pathlib import Path

import numpy
import vramfs
from support import (
    DEVICE,
    FAST_PATH,
    MIB,
    ON_GPU,
    WORK,
    Case,
    is_mapped,
    link_bytes,
    noise,
    run_python,
    shared_mappings,
)
from vramfs import _dlpack
from vramfs._memory import Memory

if ON_GPU:
    import cupy as arrays
else:
    arrays = numpy

DATA = noise(3 * MIB + 17)


def setUpModule():
    Path("data").write_bytes(DATA)
    Path("empty").touch()


def contents(buffer):
    return arrays.asarray(buffer).tobytes()


def address_of(buffer):
    array = arrays.asarray(buffer)
    return array.data.ptr if ON_GPU else array.ctypes.data


class Reading(Case):
    def test_whole_file(self):
        buffer = vramfs.read("data", DEVICE)
        self.assert_path(FAST_PATH)
        self.assertEqual((buffer.path, buffer.reason), (FAST_PATH, ""))
        self.assertEqual((len(buffer), buffer.nbytes), (len(DATA), len(DATA)))
        self.assertEqual(buffer.device, "cuda:0" if ON_GPU else "cpu")
        self.assert_bytes(contents(buffer), DATA)

    def test_only_host_memory_uses_the_link(self):
        vramfs.read("data", DEVICE)
        before = link_bytes()
        vramfs.read("data", DEVICE)
        self.assertEqual(link_bytes() - before < len(DATA) // 100, ON_GPU)

    def test_offsets_and_lengths_are_clipped_to_the_file(self):
        size = len(DATA)
        for offset, length in (1, None), (65535, 2), (7, 0), (size - 3, 1 << 70), (1 << 70, 5):
            with self.subTest(offset=offset, length=length):
                buffer = vramfs.read(Path("data"), DEVICE, offset, length)
                self.assert_bytes(contents(buffer), DATA[offset:][:length])

    def test_empty_file(self):
        buffer = vramfs.read(b"empty", DEVICE)
        self.assertEqual((buffer.path, contents(buffer)), ("none", b""))
        for array in arrays.asarray(buffer), arrays.from_dlpack(buffer):
            self.assertEqual((array.dtype, array.shape), (numpy.uint8, (0,)))

    def test_holes_are_zeros(self):
        with open("sparse", "wb") as file:
            file.seek(MIB + 1)
            file.write(b"end")
        self.assert_bytes(contents(vramfs.read("sparse", DEVICE)), bytes(MIB + 1) + b"end")

    def test_another_filesystem_is_copied(self):
        (WORK / "data").write_bytes(DATA)
        buffer = vramfs.read(WORK / "data", DEVICE)
        self.assert_path("copy")
        self.assertEqual((buffer.path, buffer.reason), vramfs.last_transfer())
        self.assert_bytes(contents(buffer), DATA)

    def test_each_thread_has_its_own_last_transfer(self):
        vramfs.read("data", DEVICE)
        thread = threading.Thread(target=vramfs.read, args=(__file__, DEVICE))
        thread.start()
        thread.join()
        self.assert_path(FAST_PATH)

    def test_what_is_no_regular_file(self):
        os.mkfifo("fifo")
        for name, number in ("absent", errno.ENOENT), (".", errno.EISDIR), ("fifo", errno.EINVAL):
            with self.assertRaises(OSError) as caught:
                vramfs.read(name, DEVICE)
            self.assertEqual((caught.exception.errno, caught.exception.filename), (number, name))

    def test_bad_arguments(self):
        for device in "gpu", "cuda:", "cuda:-1", "cuda:4294967296", -1, True, 0.0, "0", None:
            self.assertRaisesRegex(ValueError, "device must be", vramfs.read, "data", device)
        self.assertRaisesRegex(ValueError, "offset", vramfs.read, "data", offset=-1)
        self.assertRaisesRegex(ValueError, "length", vramfs.read, "data", length=-1)
        self.assertRaises(TypeError, vramfs.read, "data", length=1.5)
        for device in "cuda:999", 999, numpy.int64(999):
            with self.assertRaises(OSError) as caught:
                vramfs.read("data", device)
            self.assertEqual(caught.exception.errno, errno.ENODEV)

    def test_host_buffers_are_bytes_like(self):
        buffer = vramfs.read("data")
        self.assertEqual(buffer.path, "shared")
        self.assertFalse(hasattr(buffer, "__cuda_array_interface__"))
        self.assert_bytes(bytes(buffer), DATA)
        self.assert_bytes(numpy.frombuffer(buffer, "u1").tobytes(), DATA)
        self.assertEqual(numpy.asarray(buffer).dtype, numpy.uint8)
        view = memoryview(buffer)
        self.assertEqual((view.format, view.shape, view[5]), ("B", (len(DATA),), DATA[5]))
        self.assertEqual((buffer[-1], buffer[2:9]), (DATA[-1], DATA[2:9]))
        self.assertEqual(list(vramfs.read("data", length=9)), list(DATA[:9]))
        buffer[:2] = b"hi"
        self.assertEqual(view[:2], b"hi")
        self.assert_bytes(Path("data").read_bytes(), DATA)


class HostMemory(Case):
    def test_it_asks_for_huge_pages_and_keeps_no_shared_memory(self):
        before = shared_mappings()
        buffer = vramfs.read("data")
        self.assertEqual((ctypes.addressof(buffer) % (2 * MIB), shared_mappings()), (0, before))
        if os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
            maps = Path("/proc/self/smaps").read_text()
            mapping = maps.partition(f"\n{ctypes.addressof(buffer):x}-")[2]
            self.assertIn("hg", mapping.partition("VmFlags:")[2].splitlines()[0].split())

    def test_more_than_the_staging_buffer_holds(self):
        self.addCleanup(os.unlink, "large")
        with open("large", "wb") as file:
            for offset in 0, 31 * MIB, 63 * MIB:
                file.seek(offset)
                file.write(DATA)
        buffer = vramfs.read("large")
        self.assert_path("shared")
        self.assert_bytes(bytes(buffer), Path("large").read_bytes())

    def test_a_forked_child_has_its_own_copy(self):
        done = run_python(
            "import os, vramfs\n"
            "buffer = vramfs.read('data')\n"
            "if os.fork():\n"
            "    os.wait()\n"
            "print(bytes(buffer[:4]).hex())\n"
            "buffer[:4] = b'mine'\n"
        )
        self.assertEqual((done.stdout.split(), done.stderr), ([DATA[:4].hex()] * 2, ""))

    def test_absurd_sizes(self):
        Path("holes").touch()
        os.truncate("holes", 1 << 44)
        with self.assertRaisesRegex(OSError, f"cannot allocate {1 << 44} bytes") as caught:
            vramfs.read("holes")
        self.assertEqual(caught.exception.errno, errno.ENOMEM)
        done = run_python(
            "import resource, vramfs\n"
            "vramfs.library_version()\n"
            "resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28))\n"
            "vramfs.read('holes', length=1 << 28)\n"
        )
        self.assertIn(f"OSError: [Errno {errno.ENOMEM}] cannot allocate {1 << 28}", done.stderr)


class Exporting(Case):
    def test_dlpack_shares_the_memory(self):
        buffer = vramfs.read("data", DEVICE)
        self.assertEqual(buffer.__dlpack_device__(), (2, 0) if ON_GPU else (1, 0))
        array = arrays.from_dlpack(buffer)
        self.assertEqual((array.dtype, address_of(array)), (numpy.uint8, address_of(buffer)))
        self.assert_bytes(array.tobytes(), DATA)

    def test_dlpack_keywords(self):
        buffer = vramfs.read("data", DEVICE)
        here = buffer.__dlpack_device__()
        self.assertIn('"dltensor"', repr(buffer.__dlpack__(stream=1, max_version=(0, 8))))
        capsule = buffer.__dlpack__(stream=None, max_version=(1, 3), dl_device=here, copy=False)
        self.assertIn('"dltensor', repr(capsule))
        self.assertRaises(BufferError, buffer.__dlpack__, dl_device=(2, 999))

    def test_a_capsule_names_the_cuda_device(self):
        memory = Memory(4, None)
        memory.cuda = 3
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        for version in None, (1, 0):
            capsule = _dlpack.export(memory, 4, version, False)
            name = repr(capsule).split('"')[1].encode()
            start = pointer_of(capsule, name) + (32 if name.endswith(b"versioned") else 0)
            tensor = struct.unpack("Piii", ctypes.string_at(start, 20))
            self.assertEqual(tensor, (memory.address, 2, 3, 1))

    def test_no_copy_can_outlive_the_memory(self):
        buffer = vramfs.read("data", DEVICE)
        for duplicate in copy.copy, copy.deepcopy, pickle.dumps:
            self.assertRaises(TypeError, duplicate, buffer)


HOLDERS = {
    "buffer": lambda buffer: buffer,
    "array": lambda buffer: arrays.asarray(buffer)[1:],
    "DLPack array": lambda buffer: arrays.from_dlpack(buffer)[1:],
    "unused capsule": lambda buffer: buffer.__dlpack__(),
    "unused versioned capsule": lambda buffer: buffer.__dlpack__(max_version=(1, 0)),
    **({} if ON_GPU else {"memoryview": lambda buffer: memoryview(buffer)[1:]}),
}


class Lifetime(Case):
    def check_holders(self, drop):
        """`drop` empties a list."""
        for name, hold in HOLDERS.items():
            with self.subTest(name):
                buffer = vramfs.read("data", DEVICE)
                address, holders = address_of(buffer), [hold(buffer)]
                del buffer
                self.assertTrue(is_mapped(address))
                drop(holders)
                self.assertFalse(is_mapped(address))

    def test_the_last_holder_frees_it(self):
        self.check_holders(list.clear)

    def test_on_another_thread(self):
        def drop(holders):
            thread = threading.Thread(target=holders.clear)
            thread.start()
            thread.join()

        self.check_holders(drop)

    def test_while_an_exception_is_pending(self):
        def drop(holders):
            with self.assertRaises(ZeroDivisionError):
                print(holders.pop(), 1 / 0)

        self.check_holders(drop)

    def test_a_deleter_called_without_the_gil(self):
        buffer = vramfs.read("data", DEVICE)
        address, capsule = address_of(buffer), ctypes.py_object(buffer.__dlpack__())
        del buffer
        ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p
        managed = ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor")
        ctypes.pythonapi.PyCapsule_SetName(capsule, b"used_dltensor")
        # The deleter follows a DLTensor of 48 bytes and a context.
        deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p).from_address(managed + 56)
        self.assertTrue(is_mapped(address))
        deleter(managed)
        self.assertFalse(is_mapped(address))

    def test_a_buffer_holds_no_descriptor(self):
        vramfs.read("data", DEVICE)
        before = len(os.listdir("/proc/self/fd"))
        buffers = [vramfs.read("data", DEVICE) for _ in range(10)]
        self.assertEqual(len(os.listdir("/proc/self/fd")), before)
        self.assert_bytes(contents(buffers[0]), DATA)

    def test_it_lasts_through_the_interpreters_exit(self):
        done = run_python(
            f"import atexit, vramfs, {arrays.__name__} as arrays\n"
            "atexit.register(lambda: print(array[:4].tobytes().hex()))\n"
            f"array = arrays.from_dlpack(vramfs.read('data', '{DEVICE}'))\n"
            f"cycle = [vramfs.read('data', '{DEVICE}').__dlpack__(), vramfs.read('data')]\n"
            "cycle.append(cycle)\n"
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(done.stdout.strip(), DATA[:4].hex())
