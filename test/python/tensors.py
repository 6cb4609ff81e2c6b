"""Loading and saving safetensors, held against a plain reading of the format."""

import errno
import io
import json
import os
import stat
from pathlib import Path
from unittest import mock

import torch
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
    safetensors_file,
    statistic,
    tensor_fields,
)
from vramfs import _files, _staging, _transfers

NAMES = """BOOL=bool U8=uint8 I8=int8 U16=uint16 I16=int16 U32=uint32 I32=int32 U64=uint64 I64=int64
    F16=float16 BF16=bfloat16 F32=float32 F64=float64 C64=complex64 F4=float4_e2m1fn_x2
    F8_E4M3=float8_e4m3fn F8_E4M3FNUZ=float8_e4m3fnuz F8_E5M2=float8_e5m2
    F8_E5M2FNUZ=float8_e5m2fnuz F8_E8M0=float8_e8m0fnu"""
PAIRS = dict(pair.split("=") for pair in NAMES.split())
DTYPES = {ours: getattr(torch, theirs) for ours, theirs in PAIRS.items() if hasattr(torch, theirs)}


def of_bytes(data):
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).to(DEVICE)


def bytes_of(tensor):
    if not tensor.numel():
        return b""
    return tensor.reshape(-1).view(torch.uint8).cpu().numpy().tobytes()


def every_dtype():
    tensors = {}
    for seed, (name, dtype) in enumerate(DTYPES.items()):
        data = noise(15 * torch.empty(0, dtype=dtype).element_size(), seed)
        data = bytes(byte & 1 for byte in data) if name == "BOOL" else data
        tensors[name] = of_bytes(data).view(dtype).view(3, 5)
    return tensors


def parse(path):
    """The header, with each tensor's bytes and place in the file added."""
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    for name in header.keys() - {"__metadata__"}:
        begin, end = header[name]["data_offsets"]
        header[name].update(data=content[start + begin : start + end], place=start + begin)
    return header


class TensorCase(Case):
    def assert_same(self, found, wanted):
        self.assertEqual(found.keys(), wanted.keys())
        for name, tensor in wanted.items():
            self.assertEqual((found[name].dtype, found[name].shape), (tensor.dtype, tensor.shape))
            self.assert_bytes(bytes_of(found[name]), bytes_of(tensor))

    def round_trip(self, tensors, path="model"):
        vramfs.save_safetensors(tensors, path)
        return vramfs.load_safetensors(path, DEVICE)


class Loading(TensorCase):
    def test_unaligned_tensors_in_any_order(self):
        header = {
            "wide": tensor_fields("I32", [2], [1, 9]),
            "none": tensor_fields("F16", [3, 0], [1, 1]),
            "__metadata__": None,
            "scalar": {**tensor_fields("I8", [], [0, 1]), "unknown": 1},
        }
        Path("model").write_bytes(safetensors_file(header, b"\xff\1\0\0\0\0\1\0\0"))
        found = vramfs.load_safetensors("model", torch.device(DEVICE))
        self.assert_path(FAST_PATH)
        self.assertEqual(list(found), ["wide", "none", "scalar"])
        self.assertEqual([tensor.tolist() for tensor in found.values()], [[1, 256], [[]] * 3, -1])
        for tensor in found.values():
            self.assertEqual((tensor.device.type, tensor.data_ptr() % 256), (DEVICE, 0))

    def test_the_default_device_is_the_host(self):
        vramfs.save_safetensors(every_dtype(), "model")
        found = vramfs.load_safetensors("model")
        self.assert_path("shared")
        self.assertEqual({tensor.device.type for tensor in found.values()}, {"cpu"})
        self.assert_same(found, every_dtype())

    def test_dtypes_that_this_torch_lacks(self):
        for dtype in {"F6_E2M3", "F6_E3M2", *PAIRS} - DTYPES.keys():
            header = {"a": tensor_fields(dtype, [0], [0, 0])}
            Path("model").write_bytes(safetensors_file(header))
            with self.assertRaisesRegex(vramfs.HeaderError, f"^model: .* has no {dtype}$"):
                vramfs.load_safetensors("model", DEVICE)

    def test_four_bit_rows_that_split_a_byte(self):
        Path("model").write_bytes(safetensors_file({"a": tensor_fields("F4", [8, 1])}, b"1234"))
        cause = "multiple of 2, not 1" if "F4" in DTYPES else "has no F4"
        self.assertRaisesRegex(vramfs.HeaderError, cause, vramfs.load_safetensors, "model", DEVICE)

    def test_what_torch_saves_is_named(self):
        for zipped in True, False:
            torch.save({"a": torch.ones(1)}, "model", _use_new_zipfile_serialization=zipped)
            with self.assertRaisesRegex(vramfs.HeaderError, "a PyTorch .*'vramctl run'$"):
                vramfs.load_safetensors("model", DEVICE)

    def test_host_tensors_can_be_shared_with_a_child(self):
        vramfs.save_safetensors({"private": torch.ones(1), "shared": torch.ones(1)}, "model")
        done = run_python(
            "import os, vramfs\n"
            "found = vramfs.load_safetensors('model')\n"
            "found['shared'].share_memory_()\n"
            "if not os.fork():\n"
            "    found['private'][0] = found['shared'][0] = 2\n"
            "    os._exit(0)\n"
            "os.wait()\n"
            "print(found['private'].item(), found['shared'].item())\n"
        )
        self.assertEqual(done.stdout, "1.0 2.0\n", done.stderr)

    def test_a_file_that_shrinks_after_its_header_is_read(self):
        vramfs.save_safetensors({"a": torch.ones(1000)}, "model")
        read = _transfers.read

        def shrink_first(*arguments):
            os.truncate("model", 2000)
            return read(*arguments)

        with mock.patch.object(_transfers, "read", shrink_first):
            with self.assertRaisesRegex(vramfs.HeaderError, "^model: it shrank"):
                vramfs.load_safetensors("model", DEVICE)

    def test_results_are_ordinary_tensors(self):
        wanted = {"a": torch.arange(6.0).view(2, 3), "b": torch.ones(MIB, dtype=torch.int8)}
        found = self.round_trip(wanted)
        both, alone = io.BytesIO(), io.BytesIO()
        torch.save(found, both)
        self.assert_same(torch.load(io.BytesIO(both.getvalue())), wanted)
        torch.save(found["a"], alone)
        self.assertLess(alone.tell(), MIB // 16)
        weight = torch.nn.Parameter(found["a"])
        weight.square().sum().backward()
        self.assertEqual(weight.grad.tolist(), (2 * wanted["a"]).tolist())
        found["b"].zero_()
        self.assert_same(vramfs.load_safetensors("model", DEVICE), wanted)

    def test_the_last_tensor_frees_the_memory(self):
        found = self.round_trip({"a": torch.ones(MIB), "b": torch.arange(9)})
        address, view = found["a"].data_ptr(), found["b"][7:]
        del found
        self.assertTrue(is_mapped(address))
        self.assertEqual(view.tolist(), [7, 8])
        del view
        self.assertFalse(is_mapped(address))

    def test_torch_takes_a_buffer(self):
        Path("data").write_bytes(noise(1000))
        buffer = vramfs.read("data", torch.device(DEVICE))
        tensor = torch.from_dlpack(buffer)
        del buffer
        self.assertEqual((tensor.device.type, bytes_of(tensor)), (DEVICE, noise(1000)))
        address = tensor.data_ptr()
        self.assertTrue(is_mapped(address))
        del tensor
        self.assertFalse(is_mapped(address))


class Saving(TensorCase):
    def test_every_dtype(self):
        tensors = every_dtype()
        vramfs.save_safetensors(tensors, "model", {"note": 'naïve "text"\n'})
        self.assert_path(FAST_PATH)
        header = parse("model")
        self.assertEqual(header.pop("__metadata__"), {"note": 'naïve "text"\n'})
        self.assertEqual(list(header), list(tensors))
        for name, fields in header.items():
            shape = [3, 10 if name == "F4" else 5]
            self.assertEqual((fields["dtype"], fields["shape"]), (name, shape))
            self.assertEqual(fields["data"], bytes_of(tensors[name]))
            self.assertEqual(fields["place"] % tensors[name].element_size(), 0)
        self.assert_same(vramfs.load_safetensors("model", DEVICE), tensors)

    def test_odd_tensors(self):
        base = torch.arange(24.0, device=DEVICE).view(4, 6)
        number = torch.tensor([1 + 2j], device=DEVICE)
        tensors = {
            "transposed": base.t(),
            "strided": base[1:, ::2],
            "one of a column": base[:1, 3],
            "expanded": base[2, 2].expand(5),
            "shared": base,
            "gradient": torch.nn.Parameter(base.clone()) * 2,
            "conjugate": number.conj(),
            "negated": number.conj().imag,
            "flags": (base > 7).t(),
            "scalar": base[3, 3],
            "empty": base[:0],
            'on the host, \u2603"': torch.arange(5, dtype=torch.int16),
        }
        found = self.round_trip(tensors)
        for name, tensor in tensors.items():
            wanted = tensor.detach().resolve_conj().resolve_neg()
            self.assertEqual((found[name].dtype, found[name].shape), (wanted.dtype, wanted.shape))
            self.assertEqual(found[name].tolist(), wanted.tolist(), name)

    def test_no_tensors(self):
        self.assertEqual(self.round_trip({}), {})
        self.assert_path("none")

    def test_tensors_that_straddle_the_staging_buffer(self):
        sizes = 1, 99_999, 100_000, 350_001, 7
        tensors = {str(size): of_bytes(noise(size, size)) for size in sizes}
        with mock.patch.multiple(_staging, CUDA_BYTES=100_000, HOST_BYTES=100_000):
            self.assert_same(self.round_trip(tensors), tensors)

    def test_a_gpu_that_gives_no_staging_buffer(self):
        _transfers.begin()
        with _files.replacing("plain") as file:
            _staging._write_from(file, 999, [(0, of_bytes(noise(1000)))])
        self.assert_bytes(Path("plain").read_bytes(), noise(1000))
        self.assert_path("shared")

    def test_only_host_tensors_use_the_link(self):
        tensors = {"a": of_bytes(noise(32 * MIB))}
        before = link_bytes()
        found = self.round_trip(tensors, "large")
        self.assertEqual(link_bytes() - before < 8 * MIB, ON_GPU)
        self.assert_same(found, tensors)
        os.unlink("large")

    def test_another_filesystem_is_copied(self):
        vramfs.save_safetensors(every_dtype(), WORK / "model")
        self.assert_path("copy")
        self.assert_same(vramfs.load_safetensors(WORK / "model", DEVICE), every_dtype())
        self.assert_path("copy")

    def test_replacing_keeps_the_mode(self):
        vramfs.save_safetensors({}, "target")
        self.assertEqual(stat.S_IMODE(os.stat("target").st_mode), 0o644)
        os.chmod("target", 0o660)
        vramfs.save_safetensors({"a": torch.ones(1)}, "target")
        self.assertEqual(stat.S_IMODE(os.stat("target").st_mode), 0o660)
        self.assertEqual(list(parse("target")), ["a"])

    def test_a_link_is_replaced_and_its_target_left_alone(self):
        os.mkdir("snapshot")
        os.symlink("snapshot", "latest")
        (WORK / "blob").write_bytes(b"cached")
        os.chmod(WORK / "blob", 0o600)
        for name, target, mode in ("link", WORK / "blob", 0o600), ("broken", "absent", 0o644):
            os.symlink(target, f"snapshot/{name}")
            vramfs.save_safetensors({"a": torch.ones(1)}, f"latest/{name}")
            self.assert_path("shared")
            self.assertEqual(os.lstat(f"snapshot/{name}").st_mode, stat.S_IFREG | mode)
            self.assertEqual(list(parse(f"snapshot/{name}")), ["a"])
        self.assertEqual((WORK / "blob").read_bytes(), b"cached")
        self.assertEqual(sorted(os.listdir("snapshot")), ["broken", "link"])

    def test_a_full_volume_loses_nothing_and_leaves_nothing(self):
        vramfs.save_safetensors(every_dtype(), "model")
        before = sorted(os.listdir()), Path("model").read_bytes()
        piece = of_bytes(noise(16 * MIB))
        pieces = {str(n): piece for n in range(statistic("total_bytes") // len(piece) + 1)}
        with self.assertRaises(OSError) as caught:
            vramfs.save_safetensors(pieces, "model")
        error = caught.exception
        self.assertEqual((error.errno, error.filename), (errno.ENOSPC, "model"))
        self.assertEqual((sorted(os.listdir()), Path("model").read_bytes()), before)

    def test_a_killed_save_leaves_nothing(self):
        vramfs.save_safetensors(every_dtype(), "model")
        before = sorted(os.listdir()), Path("model").read_bytes()
        done = run_python(
            "import os, vramfs._files\n"
            "with vramfs._files.replacing('model') as file:\n"
            "    os.write(file.fd, b'half')\n"
            "    os.kill(os.getpid(), 9)\n"
        )
        self.assertEqual(done.returncode, -9, done.stderr)
        self.assertEqual((sorted(os.listdir()), Path("model").read_bytes()), before)

    def test_a_filesystem_without_unnamed_files(self):
        with mock.patch.object(os, "O_TMPFILE", os.O_DIRECTORY):
            self.assert_same(self.round_trip(every_dtype()), every_dtype())
            self.test_a_full_volume_loses_nothing_and_leaves_nothing()

    def test_what_cannot_be_saved(self):
        ones, before = torch.ones(2), sorted(os.listdir())
        for error, cause, tensors, path, metadata in (
            (TypeError, "mapping", [ones], "new", None),
            (TypeError, "name must be a string", {1: ones}, "new", None),
            (TypeError, "torch.Tensor", {"a": [1]}, "new", None),
            (TypeError, "strings to strings", {"a": ones}, "new", {"step": 1}),
            (ValueError, "reserves", {"__metadata__": ones}, "new", None),
            (ValueError, "not dense", {"a": ones.to_sparse()}, "new", None),
            (ValueError, "no data", {"a": ones.to("meta")}, "new", None),
            (ValueError, "no torch.complex128", {"a": ones.to(torch.complex128)}, "new", None),
            (FileNotFoundError, "'absent/new'", {"a": ones}, "absent/new", None),
            (IsADirectoryError, "directory", {"a": ones}, ".", None),
            (IsADirectoryError, "'new/'", {"a": ones}, "new/", None),
        ):
            self.assertRaisesRegex(error, cause, vramfs.save_safetensors, tensors, path, metadata)
        self.assertEqual(sorted(os.listdir()), before)
