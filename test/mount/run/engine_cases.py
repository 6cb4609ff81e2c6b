"""The calls with which engines load weights. Run on a GPU's volume under `vramctl run`."""

import contextlib
import json
import unittest
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

WIDTH = 2048
MODEL = "model.safetensors"
CHECKPOINT = "model.pt"


def layers(device):
    def linear():
        return torch.nn.Linear(WIDTH, WIDTH, bias=False, device=device, dtype=torch.bfloat16)

    return torch.nn.Sequential(linear(), linear(), linear()).requires_grad_(False)


torch.manual_seed(1)
WEIGHTS = layers("cpu").state_dict()
ALL_BYTES = sum(weight.nbytes for weight in WEIGHTS.values())


def setUpModule():
    save_file(WEIGHTS, MODEL)
    torch.save(WEIGHTS, CHECKPOINT)


def bytes_on_device():
    return json.loads(Path(".vramfs/stats.json").read_text())["run_bytes_on_device"]


def each_tensor(device="cpu"):
    with safe_open(MODEL, framework="pt", device=device) as file:
        for name in file.keys():
            yield name, file.get_tensor(name)


class Case(unittest.TestCase):
    @contextlib.contextmanager
    def keeps_on_gpu(self, count):
        before = bytes_on_device()
        yield
        torch.cuda.synchronize()
        self.assertEqual(bytes_on_device() - before, count)

    def assert_same(self, found, wanted):
        self.assertTrue(found.is_cuda)
        self.assertTrue(torch.equal(found.cpu(), wanted))

    def assert_weights(self, found):
        self.assertEqual(sorted(found), sorted(WEIGHTS))
        for name, weight in WEIGHTS.items():
            self.assert_same(found[name], weight)


class Diffusers(Case):
    def test_a_model_is_built_on_the_mapping_and_then_moved(self):
        model = layers("meta")
        with self.keeps_on_gpu(ALL_BYTES):
            model.load_state_dict(load_file(MODEL, device="cpu"), assign=True)
            model.to("cuda")
        self.assert_weights(model.state_dict())

    def test_a_device_map_moves_each_tensor_without_waiting(self):
        with self.keeps_on_gpu(ALL_BYTES):
            found = {k: v.to("cuda", non_blocking=True) for k, v in load_file(MODEL).items()}
        self.assert_weights(found)


class Vllm(Case):
    def test_tensors_are_copied_into_parts_of_one_parameter(self):
        fused = torch.empty(3 * WIDTH, WIDTH, dtype=torch.bfloat16, device="cuda")
        with self.keeps_on_gpu(ALL_BYTES):
            for index, (_, tensor) in enumerate(each_tensor()):
                fused.data.narrow(0, index * WIDTH, WIDTH).copy_(tensor)
        self.assert_same(fused, torch.cat(list(WEIGHTS.values())))

    def test_a_shard_of_rows_stays_on_the_gpu_and_one_of_columns_is_right(self):
        name, tensor = next(each_tensor())
        for axis, count in enumerate((tensor.nbytes // 2, 0)):
            shard = tensor.narrow(axis, WIDTH // 2, WIDTH // 2)
            parameter = torch.empty(shard.shape, dtype=shard.dtype, device="cuda")
            with self.keeps_on_gpu(count):
                parameter.data.copy_(shard)
            self.assert_same(parameter, WEIGHTS[name].narrow(axis, WIDTH // 2, WIDTH // 2))


class ComfyUi(Case):
    def test_a_state_dict_is_copied_into_a_model_that_is_on_the_gpu(self):
        model = layers("cuda")
        with self.keeps_on_gpu(ALL_BYTES):
            model.load_state_dict(dict(each_tensor()))
        self.assert_weights(model.state_dict())

    def test_a_weight_that_was_patched_on_the_host_keeps_the_patch(self):
        name, tensor = next(each_tensor())
        wanted = WEIGHTS[name].clone()
        tensor[WIDTH // 2, 7] = wanted[WIDTH // 2, 7] = 3
        self.assert_same(tensor.to("cuda"), wanted)


class Loaders(Case):
    def test_safetensors_loads_straight_to_the_gpu(self):
        for device in ("cuda", "cuda:0", 0):
            with self.subTest(device), self.keeps_on_gpu(2 * ALL_BYTES):
                self.assert_weights(load_file(MODEL, device))
                self.assert_weights(dict(each_tensor(device)))

    def test_torch_loads_with_or_without_being_asked_to_map(self):
        for options in ({}, {"mmap": True}):
            with self.keeps_on_gpu(ALL_BYTES):
                found = torch.load(CHECKPOINT, map_location="cuda", **options)
            self.assert_weights(found)


if __name__ == "__main__":
    unittest.main()
