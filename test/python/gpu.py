"""What only a GPU can show."""

import os
from pathlib import Path

import cupy
import jax.dlpack
import numpy
import torch
import vramfs
from support import MIB, Case, noise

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

    def test_the_host_cannot_take_gpu_memory(self):
        buffer = vramfs.read("data", "cuda")
        self.assertRaises(TypeError, memoryview, buffer)
        self.assertRaises((BufferError, RuntimeError), numpy.from_dlpack, buffer)
        self.assertRaises(BufferError, buffer.__dlpack__, copy=True)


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
