"""What only a GPU can show."""

import errno
import os
from pathlib import Path
from unittest import mock

import cupy
import jax.dlpack
import numpy
import torch
import vramfs
from support import MIB, Case, link_bytes, noise
from vramfs import _reader
from vramfs._library import library

DATA = noise(MIB + 3)


def setUpModule():
    Path("data").write_bytes(DATA)


class Consumers(Case):
    def test_jax(self):
        array = jax.dlpack.from_dlpack(vramfs.read("data", "cuda"))
        self.assert_path("device")
        self.assertEqual(array.device.platform, "gpu")
        self.assert_bytes(numpy.asarray(array).tobytes(), DATA)

    def test_torch_and_cupy_share_one_buffer(self):
        buffer = vramfs.read("data", "cuda:0")
        torch.as_tensor(buffer, device="cuda").fill_(7)
        torch.cuda.synchronize()
        self.assert_bytes(cupy.asarray(buffer).tobytes(), b"\7" * len(DATA))

    def test_jax_and_cupy_take_a_mapping(self):
        buffer = vramfs.map("data")
        self.assert_path("mapped")
        self.assert_bytes(cupy.asarray(buffer).tobytes(), DATA)
        array = jax.dlpack.from_dlpack(buffer)
        self.assertEqual(array.unsafe_buffer_pointer(), cupy.asarray(buffer).data.ptr)
        self.assert_bytes(numpy.asarray(array).tobytes(), DATA)

    def test_the_host_cannot_take_gpu_memory(self):
        buffer = vramfs.read("data", "cuda")
        self.assertRaises(TypeError, memoryview, buffer)
        self.assertRaises((BufferError, RuntimeError), numpy.from_dlpack, buffer)
        self.assertRaises(BufferError, buffer.__dlpack__, copy=True)


class Opening(Case):
    def setUp(self):
        super().setUp()
        self.wanted = torch.randint(1, 256, [8 * MIB], dtype=torch.uint8, device="cuda")
        vramfs.save_safetensors({"a": self.wanted}, "model")

    def test_a_number_names_the_device(self):
        found = vramfs.load_safetensors("model", 0)["a"]
        self.assert_path("device")
        self.assertTrue(torch.equal(found, self.wanted))

    def test_torch_owns_the_memory_and_the_link_is_not_used(self):
        with vramfs.safe_open("model", "pt", 0) as file:
            allocated, traffic = torch.cuda.memory_allocated(), link_bytes()
            found = file.get_tensor("a")
            self.assert_path("device")
            self.assertGreaterEqual(torch.cuda.memory_allocated() - allocated, len(found))
            self.assertLess(link_bytes() - traffic, MIB)
        self.assertTrue(torch.equal(found, self.wanted))

    def test_memory_that_torch_hands_out_with_work_pending(self):
        """The tensor takes eight fillings of the buffer, and none may overtake the stream."""
        with mock.patch.object(_reader, "BUFFER_BYTES", MIB):
            file = vramfs.safe_open("model", "pt", "cuda")
            file.get_tensor("a")
        with torch.cuda.stream(torch.cuda.Stream()):
            freed = torch.zeros_like(self.wanted)
            address = freed.data_ptr()
            torch.cuda._sleep(200_000_000)
            freed.zero_()
            del freed
            found = file.get_tensor("a")
        self.assertEqual(found.data_ptr(), address)
        self.assertTrue(torch.equal(found, self.wanted), "on another stream, at once")
        torch.cuda.synchronize()
        self.assertTrue(torch.equal(found, self.wanted))

    def test_a_gpu_that_gives_no_staging_buffer(self):
        with mock.patch.object(library(), "vramfs_alloc_cuda", return_value=-errno.ENOMEM):
            part = vramfs.safe_open("model", "pt", "cuda").get_slice("a")
            self.assertTrue(torch.equal(part[:], self.wanted))
            self.assertTrue(torch.equal(part[1::3], self.wanted[1::3]))
        self.assert_path("shared")


class Freeing(Case):
    def test_pending_work_ends_first(self):
        tensor = torch.from_dlpack(vramfs.read("data", "cuda"))
        result = torch.empty_like(tensor)
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            result.copy_(tensor)
        del tensor
        torch.cuda.synchronize()
        self.assert_bytes(result.cpu().numpy().tobytes(), DATA)

    def test_the_device_gets_its_memory_back(self):
        """Neither this process nor the daemon may keep a hold on it."""
        size = 1024 * MIB
        Path("holes").touch()
        os.truncate("holes", size)
        before = torch.cuda.mem_get_info()[0]
        buffer = vramfs.read("holes", "cuda")
        self.assertGreater(before - torch.cuda.mem_get_info()[0], size * 3 // 4)
        del buffer
        self.assertLess(before - torch.cuda.mem_get_info()[0], size // 4)

    def test_host_memory_holds_no_device_memory(self):
        Path("holes").touch()
        os.truncate("holes", 256 * MIB)
        vramfs.read("holes")
        before = torch.cuda.mem_get_info()[0]
        buffer = vramfs.read("holes")
        self.assertLess(before - torch.cuda.mem_get_info()[0], MIB)
        self.assertEqual(buffer.path, "shared")
