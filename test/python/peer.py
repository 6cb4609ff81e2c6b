"""Files pass both ways between this package and the safetensors package."""

import safetensors.torch
import vramfs
from opening import INDEXES, counting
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

    def test_both_safe_opens_give_the_same(self):
        safetensors.torch.save_file({**samples(), "cube": counting(4, 5, 6)}, "theirs", {"a": "b"})
        for device in "cpu", "cuda", "cuda:0", 0:
            theirs = safetensors.safe_open("theirs", "pt", device)
            with vramfs.safe_open("theirs", "pt", device) as ours:
                self.assertEqual((ours.keys(), ours.metadata()), (theirs.keys(), theirs.metadata()))
                self.assertEqual(ours.offset_keys(), theirs.offset_keys())
                for name in theirs.keys():
                    found, wanted = ours.get_slice(name), theirs.get_slice(name)
                    self.assertEqual(found.get_shape(), wanted.get_shape())
                    self.assertEqual(found.get_dtype(), wanted.get_dtype())
                    found, wanted = ours.get_tensor(name), theirs.get_tensor(name)
                    self.assertEqual(found.device, wanted.device)
                    self.assert_same({name: found}, {name: wanted})
                for index in INDEXES:
                    found, wanted = ours.get_slice("cube")[index], theirs.get_slice("cube")[index]
                    self.assertEqual((found.device, found.shape), (wanted.device, wanted.shape))
                    self.assertEqual(found.tolist(), wanted.tolist(), index)
