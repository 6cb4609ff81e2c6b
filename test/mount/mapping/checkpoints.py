"""What the cases for PyTorch share. They run at the root of a mount."""

import json
import os
import unittest
from pathlib import Path

import cuda_on_host
import torch

ON_GPU = os.environ.get("VRAMFS_TEST_DEVICE", "cpu") == "gpu"
DTYPES = {torch.uint8: "U8", torch.float16: "F16", torch.float32: "F32"}

if not ON_GPU:
    cuda_on_host.install()

# In the order of the file. The first and the last cannot be aligned together with the others.
TENSORS = {
    "first": torch.arange(2, dtype=torch.float32),
    "large": torch.arange(1 << 18, dtype=torch.float32).reshape(512, 512),
    "half": torch.arange(1 << 10, dtype=torch.float16).reshape(4, 256),
    "scalar": torch.tensor(1.5, dtype=torch.float16),
    "last": torch.arange(3, dtype=torch.uint8),
}
ALIGNED = {"large", "half", "scalar"}


def write(path, tensors=TENSORS, padding=0):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        begin, data = len(data), data + tensor.numpy().tobytes()
        entry = {"dtype": DTYPES[tensor.dtype], "shape": list(tensor.shape)}
        header[name] = {**entry, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + padding)
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def statistic(key):
    return json.loads(Path(".vramfs/stats.json").read_text())[key]


def shared_names(found):
    """The tensors that lie where they do in the file, measured from the one named "large"."""
    names, offset = set(), -8
    for name, tensor in TENSORS.items():
        if name in found and found[name].data_ptr() - found["large"].data_ptr() == offset:
            names.add(name)
        offset += tensor.numel() * tensor.element_size()
    return names


class Case(unittest.TestCase):
    def tearDown(self):
        torch.cuda.empty_cache()
        self.assertEqual(statistic("gpu_mappings"), 0)

    def assert_tensors(self, found, wanted=TENSORS):
        self.assertEqual(sorted(found), sorted(wanted))
        for name, tensor in wanted.items():
            self.assertEqual((found[name].dtype, found[name].is_cuda), (tensor.dtype, ON_GPU))
            self.assertTrue(torch.equal(found[name].cpu(), tensor), name)
