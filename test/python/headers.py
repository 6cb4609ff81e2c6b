"""Files that are not valid safetensors. None of this needs torch."""

import io
import pickle
import re
import zipfile
from pathlib import Path

import vramfs
from support import DEVICE, Case, safetensors_file, tensor_fields

GOOD = safetensors_file({"a": tensor_fields()}, b"1234")
FIELDS = b'{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'


def one(data=b"1234", **fields):
    return safetensors_file({"a": tensor_fields(**fields)}, data)


def two(offsets, size):
    shape = [offsets[1] - offsets[0]]
    header = {"a": tensor_fields(), "b": tensor_fields(shape=shape, offsets=offsets)}
    return safetensors_file(header, bytes(size))


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    return content.getvalue()


# The first pickle in a file of torch.save's older format.
TORCH_MAGIC = 0x1950A86A20F9469CFC6C

FAULTS = [
    (b"GGUF\3\0\0\0" + bytes(16), "GGUF file, not safetensors: start llama.cpp"),
    (zipped(), "PyTorch .pt or .bin file (or another zip)"),
    *(
        (pickle.dumps(TORCH_MAGIC, n), "PyTorch .pt or .bin file (or another pickle)")
        for n in (2, 4)
    ),
    (safetensors_file(b"[]".ljust(0x280)), "not a JSON object"),  # it starts as a pickle does
    (b"\xff" * 64, "a header of 18446744073709551615 bytes is over"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
    (safetensors_file(b""), "not JSON"),
    (safetensors_file(b"{'a': 1}"), "not JSON"),
    (safetensors_file(b"{}\0\0"), "not JSON"),
    (safetensors_file(b'{"\xff":1}'), "not UTF-8 at its byte 2"),
    (safetensors_file(b"\xef\xbb\xbf{}"), "byte order mark"),
    (safetensors_file([]), "not a JSON object"),
    (safetensors_file(b'{"a":' + b"[" * 200_000), "nested too deeply"),
    (safetensors_file(b'{"a":%s,"\\u0061":%s}' % (FIELDS, FIELDS)), "the key 'a' twice"),
    (safetensors_file(b'{"a":{"shape":[],"shape":[]}}'), "the key 'shape' twice"),
    (safetensors_file({"__metadata__": {"step": 1}}), "must map strings to strings"),
    (safetensors_file({"__metadata__": []}), "must map strings to strings"),
    (safetensors_file({"a": 1}), "tensor 'a': it must be an object"),
    (safetensors_file({"a": {"dtype": "U8", "shape": []}}), "tensor 'a': it must be an object"),
    (one(dtype="F128"), "tensor 'a': the dtype 'F128' is unknown"),
    (one(dtype=["U8"]), "is unknown"),
    *(
        (one(shape=shape), "shape must be a list of integers")
        for shape in (4, None, [-4], [4.0], [True, 4], ["4"], [[4]], [float("nan")], [1 << 63])
    ),
    *(
        (one(offsets=offsets), "data_offsets must be a list of integers")
        for offsets in ([-4, 0], [False, 4], [0, 4.0], "04")
    ),
    *((one(offsets=offsets), "a start and an end") for offsets in ([4], [4, 0], [0, 4, 4])),
    (one(b"", shape=[0, 1 << 62, 4], offsets=[0, 0]), "too large"),
    (one(shape=[1 << 62] * 100_000), "too large"),
    (one(dtype="F32"), "F32 of shape [4] takes 16 bytes, but data_offsets span 4"),
    (one(dtype="F4", shape=[7]), "no whole number of bytes"),
    (one(bytes(5)), "1 bytes follow the last tensor"),
    (one(bytes(5), offsets=[1, 5]), "a gap of 1 bytes precedes tensor 'a'"),
    (one(shape=[1 << 50], offsets=[0, 1 << 50]), "truncated"),
    (two([6, 8], 8), "a gap of 2 bytes precedes tensor 'b'"),
    (two([3, 8], 8), "tensors 'a' and 'b' overlap"),
    (two([0, 4], 4), "tensors 'a' and 'b' overlap"),
]


class Malformed(Case):
    def check(self, content, cause):
        Path("model").write_bytes(content)
        for load in vramfs.load_safetensors, vramfs.safe_open:
            with self.assertRaisesRegex(ValueError, f"^model: .*{re.escape(cause)}") as caught:
                load("model", device=DEVICE)
            self.assertIsInstance(caught.exception, vramfs.HeaderError)
            self.assertLess(len(str(caught.exception)), 200)

    def test_each_fault_is_named(self):
        for content, cause in FAULTS:
            with self.subTest(content[:100]):
                self.check(content, cause)

    def test_truncation_anywhere(self):
        for length in range(len(GOOD)):
            with self.subTest(length):
                self.check(GOOD[:length], "truncated")
