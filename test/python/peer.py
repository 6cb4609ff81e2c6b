"""Files pass both ways between this package and the safetensors package."""

import safetensors.torch
import vramfs
from support import DEVICE, FAST_PATH
from tensors import TensorCase, every_dtype


def samples():
    tensors = every_dtype()
    return {**tensors, "scalar": tensors["F32"][0, 0].clone(), "empty": tensors["I16"][:0].clone()}


class Peer(TensorCase):
    def test_it_loads_ours(self):
        vramfs.save_safetensors(samples(), "ours", {"format": "pt"})
        self.assert_same(safetensors.torch.load_file("ours", DEVICE), samples())
        with safetensors.safe_open("ours", "pt") as file:
            self.assertEqual(file.metadata(), {"format": "pt"})

    def test_we_load_its_own_and_it_saves_them_again(self):
        safetensors.torch.save_file(samples(), "theirs")
        found = vramfs.load_safetensors("theirs", DEVICE)
        self.assert_path(FAST_PATH)
        self.assert_same(found, samples())
        self.assertEqual(safetensors.torch.save(found), safetensors.torch.save(samples()))
