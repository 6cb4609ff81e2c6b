"""safe_open(), held against torch's own indexing."""

import math
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy
import torch
import vramfs
from support import (
    DEVICE,
    FAST_PATH,
    MIB,
    WORK,
    noise,
    run_python,
    safetensors_file,
    shared_mappings,
    tensor_fields,
)
from tensors import TensorCase, every_dtype, of_bytes
from vramfs import _reader, _staging, _strides, _transfers

S = numpy.s_
INDEXES = [
    *(S[...], S[:], (), None, 0, -1, numpy.int64(2), S[1, 2, 3], S[-1, -2, -3, None]),
    *(S[1:3], S[::2], S[-3:], S[2:2], S[3:1], S[:99], S[-99::99], S[:, 1:4], S[..., 2]),
    *(S[1::2, ::3, 1::4], S[None, 1, ..., None, ::2], S[:, None, -1], S[1:2, 2:3, 3:4]),
    *([0, 2], [], S[:, [1, 0]], True, torch.tensor([3, 1])),
]


def counting(*shape, dtype=torch.int32):
    return torch.arange(math.prod(shape), device=DEVICE).to(dtype).view(shape)


def opened(tensors, path="model"):
    vramfs.save_safetensors(tensors, path)
    return vramfs.safe_open(path, "pt", DEVICE)


class Files(TensorCase):
    def test_names_and_metadata(self):
        header = {
            "b": tensor_fields(offsets=[4, 8]),
            "__metadata__": {"format": "pt"},
            "c": tensor_fields("BF16", [2, 1]),
            "a": tensor_fields(offsets=[8, 12]),
        }
        Path("model").write_bytes(safetensors_file(header, bytes(12)))
        with vramfs.safe_open(filename=Path("model"), framework="torch", backend="pread") as file:
            self.assertEqual((file.keys(), file.offset_keys()), (list("abc"), list("cba")))
            self.assertEqual(list(file.get_tensors()), list("cba"))
            self.assertEqual(file.metadata(), {"format": "pt"})
            part = file.get_slice("c")
            self.assertEqual((part.get_shape(), part.get_dtype()), ([2, 1], "BF16"))
            self.assertEqual(part[0].device.type, "cpu")
        self.assertIsNone(opened({}).metadata())

    def test_every_dtype_from_any_filesystem(self):
        tensors = every_dtype()
        tensors.update(scalar=tensors["F32"][0, 0], empty=tensors["I16"][:0])
        for path, taken in ("model", FAST_PATH), (WORK / "model", "copy"):
            with opened(tensors, path) as file:
                self.assert_same(file.get_tensors(), tensors)
                self.assert_path(taken)
                self.assert_same({name: file.get_tensor(name) for name in tensors}, tensors)
                file.get_tensor("empty")
                self.assert_path("none")

    def test_results_are_torchs_own_memory(self):
        with opened({"a": counting(6)}) as file:
            first, second = file.get_tensor("a"), file.get_tensor("a")
        first.zero_().resize_(MIB)
        self.assertEqual((second.device.type, second.tolist()), (DEVICE, list(range(6))))

    def test_one_buffer_serves_the_file_and_goes_with_it(self):
        tensors = {str(size): of_bytes(noise(size, size)) for size in (1, 99_999, 350_001)}
        vramfs.save_safetensors(tensors, "model")
        vramfs.load_safetensors("model", DEVICE)
        before = len(os.listdir("/proc/self/fd")), shared_mappings()
        with mock.patch.object(_staging, "allocate", wraps=_staging.allocate) as allocate:
            with mock.patch.object(_reader, "BUFFER_BYTES", 100_000):
                with vramfs.safe_open("model", device=DEVICE) as file:
                    self.assert_same(file.get_tensors(), tensors)
        self.assertEqual([call.args[0] for call in allocate.call_args_list], [100_000])
        self.assertEqual((len(os.listdir("/proc/self/fd")), shared_mappings()), before)

    def test_a_slice_outlasts_its_file(self):
        with opened({"a": counting(6)}) as file:
            part = file.get_slice("a")
        vramfs.save_safetensors({}, "model")
        self.assertEqual(part[4:].tolist(), [4, 5])
        for method in file.keys, file.metadata, file.get_tensors, lambda: file.get_tensor("a"):
            self.assertRaisesRegex(ValueError, "^model: the file is closed", method)

    def test_many_threads(self):
        tensors = {str(seed): of_bytes(noise(100_000, seed)) for seed in range(64)}
        with opened(tensors) as file, ThreadPoolExecutor(8) as pool:
            self.assert_same(dict(zip(tensors, pool.map(file.get_tensor, tensors))), tensors)

    def test_forked_workers_read_beside_their_parent(self):
        vramfs.save_safetensors({str(n): torch.full([MIB // 8], n) for n in range(3)}, "model")
        done = run_python(
            "import os, signal, vramfs\n"
            "file = vramfs.safe_open('model')\n"
            "file.get_tensor('0').sum()\n"
            "me = next((n for n in (1, 2) if not os.fork()), 0)\n"
            "signal.alarm(60)\n"
            "good = all((file.get_tensor(str(me)).numpy() == me).all() for _ in range(200))\n"
            "os.write(1, f'{good} {vramfs.last_transfer().path},'.encode())\n",
            PYTHONWARNINGS="ignore",  # of forking while there are threads
        )
        self.assertEqual((done.stdout, done.stderr), ("True shared," * 3, ""))

    def test_failures(self):
        file = opened({"a": counting(1000)})
        self.assertRaisesRegex(KeyError, "'x' is not in model", file.get_tensor, "x")
        self.assertRaisesRegex(KeyError, "'x' is not in model", file.get_slice, "x")
        self.assertRaisesRegex(ValueError, "must be 'pt'", vramfs.safe_open, "model", "tf")
        self.assertRaisesRegex(ValueError, "device must be", vramfs.safe_open, "model", "pt", -1)
        self.assertRaises(FileNotFoundError, vramfs.safe_open, "absent")
        os.truncate("model", 2000)
        self.assertRaisesRegex(vramfs.HeaderError, "^model: it shrank", file.get_tensor, "a")


class Slices(TensorCase):
    def check(self, part, tensor, index):
        found, wanted = part[index], tensor[index]
        self.assertEqual(
            (found.dtype, found.device, found.shape, found.tolist()),
            (wanted.dtype, wanted.device, wanted.shape, wanted.tolist()),
            index,
        )

    def test_indexes_mean_what_they_do_to_torch(self):
        for dtype in torch.uint8, torch.bfloat16, torch.float32, torch.complex64:
            tensor = counting(4, 5, 6, dtype=dtype)
            with opened({"before": counting(3), "a": tensor}) as file:
                for index in INDEXES:
                    self.check(file.get_slice("a"), tensor, index)

    def test_bad_indexes_fail_as_in_torch(self):
        part = opened({"a": counting(4, 5)}).get_slice("a")
        for index in 4, -5, S[0, 0, 0], S[::-1], S[::0], S[0.5:], 0.5, "a":
            with self.assertRaises(Exception) as caught:
                counting(4, 5)[index]
            self.assertRaises(type(caught.exception), part.__getitem__, index)

    def test_any_slice_through_any_buffer(self):
        tensor, chooser = counting(7, 3, 11, 5), random.Random(1)

        def choose(extent):
            start = chooser.randrange(-extent, extent)
            stop, step = chooser.randint(start % extent, extent) + 1, chooser.randint(1, 4)
            return chooser.choice([start, S[:], S[::step], S[start:stop], S[start:stop:step]])

        for size in 23, 230, 1001, MIB:
            with mock.patch.object(_reader, "BUFFER_BYTES", size), opened({"a": tensor}) as file:
                for gap in (1, 30, 300, MIB) * 10:
                    with mock.patch.object(_strides, "GAP_BYTES", gap):
                        self.check(file.get_slice("a"), tensor, tuple(map(choose, tensor.shape)))

    def test_large_gaps_are_not_read(self):
        tensor = counting(8, 4, 1 << 15)
        part = opened({"a": tensor}).get_slice("a")
        for index in S[2:4], S[::4], S[:, 1], S[..., :100], S[1::3, ::2, -9:]:
            with mock.patch.object(
                _transfers, "read_tensors", wraps=_transfers.read_tensors
            ) as spy:
                found = part[index]
            self.assertTrue(torch.equal(found, tensor[index]))
            read = sum(each.length for call in spy.call_args_list for each in call.args[2])
            self.assertEqual(read, 4 * found.numel(), index)
            self.assert_path(FAST_PATH)
