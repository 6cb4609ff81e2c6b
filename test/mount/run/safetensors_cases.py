"""What the hook does to safetensors 0.8. Run on a volume under `vramctl run`, with $WORK set."""

import json
import os
import pickle
import shutil
import unittest
from pathlib import Path
from unittest import mock

import safetensors
import torch
from safetensors import safe_open
from safetensors.torch import load_file

STOCK = (getattr(safetensors, "_safetensors_rust", None) or safetensors._native).safe_open

# In the order of the file, which is not that of the names. The second is not aligned.
TENSORS = {
    "odd": torch.arange(3, dtype=torch.uint8),
    "large": torch.arange(1 << 18, dtype=torch.float32).reshape(512, 512),
    "scalar": torch.tensor(1.5, dtype=torch.float16),
}
DTYPES = {torch.uint8: "U8", torch.float16: "F16", torch.float32: "F32"}
MODEL = "model.safetensors"
ELSEWHERE = os.path.join(os.environ["WORK"], MODEL)


def setUpModule():
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in TENSORS.items():
        begin, data = len(data), data + tensor.numpy().tobytes()
        entry = {"dtype": DTYPES[tensor.dtype], "shape": list(tensor.shape)}
        header[name] = {**entry, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    Path(MODEL).write_bytes(len(text).to_bytes(8, "little") + text + data)
    shutil.copy(MODEL, ELSEWHERE)


def lies_in_mapping(tensor):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < end:
            return line.endswith(MODEL)
    return False


def failure_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return type(error), str(error)
    raise AssertionError(f"no error for {arguments} {options}")


class Hook(unittest.TestCase):
    def setUp(self):
        """Each `.to()` is noted with whether its tensor lies in the file, and makes a CPU copy."""
        self.moves = []
        empty = torch.empty

        def to(tensor, device):
            self.moves.append((device, lies_in_mapping(tensor)))
            return tensor.clone()

        def empty_unpinned(*arguments, pin_memory=False, **options):
            return empty(*arguments, **options)

        for patch in mock.patch("torch.Tensor.to", to), mock.patch("torch.empty", empty_unpinned):
            patch.start()
            self.addCleanup(patch.stop)

    def assert_loaded(self, found, device, mapped):
        self.assertEqual(list(found), list(TENSORS))
        for name, tensor in TENSORS.items():
            self.assertEqual(found[name].dtype, tensor.dtype)
            self.assertTrue(torch.equal(found[name], tensor), name)
        self.assertEqual(self.moves, [(device, mapped)] * len(TENSORS) if device else [])
        self.moves.clear()

    def test_load_file_moves_tensors_from_the_mapping_to_the_same_device(self):
        for device, meant in ("cuda", "cuda:0"), ("cuda:0", "cuda:0"), ("cuda:12", "cuda:12"):
            self.assert_loaded(STOCK(MODEL, "pt", device).get_tensors(), meant, False)
            self.assert_loaded(load_file(MODEL, device), meant, True)

    def test_each_form_of_the_call_is_redirected(self):
        os.symlink(os.path.abspath(MODEL), ELSEWHERE + ".link")
        for file in (
            safe_open(MODEL, "torch", "cuda"),
            safe_open(Path(MODEL), "pytorch", device="cuda", backend="mmap"),
            safe_open(device="cuda", framework="pt", filename=ELSEWHERE + ".link"),
        ):
            self.assert_loaded(file.get_tensors(), "cuda:0", True)
            self.assert_loaded({key: file.get_tensor(name=key) for key in TENSORS}, "cuda:0", True)

    def test_other_calls_are_left_alone(self):
        self.assert_loaded(load_file(ELSEWHERE, "cuda"), "cuda:0", False)
        self.assert_loaded(load_file(MODEL, "cuda", backend="pread"), "cuda:0", False)
        self.assert_loaded(load_file(MODEL, "cuda:01"), "cuda:1", False)  # torch refuses that name
        self.assert_loaded(load_file(MODEL), None, False)
        for arguments in ("pt",), ("pt", None), ("pt", 0), ("pt", "mps"), ("np",):
            self.assertIs(type(safe_open(MODEL, *arguments)), STOCK)

    def test_slices_and_descriptions(self):
        with safe_open(MODEL, "pt", "cuda:1") as file:
            self.assertEqual(file.keys(), sorted(TENSORS))
            self.assertEqual(file.offset_keys(), list(TENSORS))
            self.assertEqual(file.metadata(), {"format": "pt"})
            large = file.get_slice("large")
        self.assertEqual((large.get_shape(), large.get_dtype()), ([512, 512], "F32"))
        for index in ..., 5, slice(2, 9), (slice(None), slice(1, 3)):
            self.assertTrue(torch.equal(large[index], TENSORS["large"][index]))
        self.assertEqual(self.moves, [("cuda:1", True)] * 4)

    def test_a_bad_call_gives_safetensors_own_error(self):
        Path("broken").write_bytes(b"\2" + bytes(7) + b"{]")
        for arguments, options in (
            ((), {}),
            ((MODEL,), {"device": "cuda"}),
            ((MODEL, "pt", "cuda", "mmap"), {}),
            ((MODEL, "pt", "cuda"), {"colour": 1}),
            ((MODEL, "pt", "cuda"), {"backend": "other"}),
            ((MODEL, "other", "cuda"), {}),
            ((MODEL, "np", "cuda"), {}),
            ((MODEL, "pt", "cuda:0:1"), {}),
            ((MODEL, "pt", torch.device("cuda")), {}),
            ((MODEL.encode(), "pt", "cuda"), {}),
            ((MODEL + "\0", "pt", "cuda"), {}),
            ((None, "pt", "cuda"), {}),
            (("absent", "pt", "cuda"), {}),
            (("broken", "pt", "cuda"), {}),
        ):
            wanted = failure_of(STOCK, *arguments, **options)
            self.assertEqual(failure_of(safe_open, *arguments, **options), wanted)

    def test_an_absent_tensor_and_a_closed_file_give_safetensors_own_errors(self):
        def failures(opener):
            with opener(MODEL, "pt", "cuda") as file:
                found = [failure_of(get, "absent") for get in (file.get_tensor, file.get_slice)]
            return found, failure_of(file.get_tensors), failure_of(file.get_tensor, "odd")

        self.assertEqual(failures(safe_open), failures(STOCK))

    def test_safe_open_still_serves_as_a_class(self):
        for device in "cpu", "cuda":
            self.assertIsInstance(safe_open(MODEL, "pt", device), safe_open)
        self.assertNotIsInstance(MODEL, safe_open)
        self.assertIs(pickle.loads(pickle.dumps(safe_open)), safe_open)
        self.assertEqual((safe_open.__name__, safe_open.__doc__), ("safe_open", STOCK.__doc__))


unittest.main()
