"""vramfs.map() and load_safetensors(share=True)."""

import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import torch
import vramfs
from checkpoints import ALIGNED, ON_GPU, TENSORS, Case, shared_names, statistic, write
from common import await_true

ELSEWHERE = os.path.join(os.environ["WORK"], "model.safetensors")


def share(path, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", vramfs.NotSharedWarning)
        return vramfs.load_safetensors(path, "cuda", *args, share=True, **options)


def bytes_of(buffer):
    return torch.as_tensor(buffer, device="cuda").cpu().numpy().tobytes()


class Loading(Case):
    def test_tensors_are_aligned_with_any_header_length_and_odd_ones_are_copied(self):
        for padding in 0, 3, 8, 56, 144:
            write("model", padding=padding)
            found = share("model")
            self.assertEqual(vramfs.last_transfer(), ("mapped", ""))
            self.assert_tensors(found)
            self.assertEqual(shared_names(found), ALIGNED)
            self.assertEqual(found["large"].data_ptr() % 256, 0)
            found["first"].fill_(7)
            self.assertEqual(statistic("gpu_mappings"), 1)

    def test_a_write_faults_and_harms_nothing(self):
        write("model")
        program = (
            "import checkpoints, vramfs\n"
            "print(vramfs.load_safetensors('model', 0, share=True)['large'].fill_(7).sum().item())"
        )
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        if ON_GPU:
            self.assertIn("an illegal memory access was encountered", done.stderr)
        else:
            self.assertEqual(done.returncode, -signal.SIGSEGV)
        self.assert_tensors(share("model"))
        await_true(lambda: not statistic("gpu_mappings"))

    def test_the_last_tensor_keeps_the_mapping(self):
        write("model")
        kept = share("model")["half"][1]
        os.unlink("model")
        self.assertEqual(statistic("gpu_mappings"), 1)
        self.assertTrue(torch.equal(kept.cpu(), TENSORS["half"][1]))

    def test_a_choice_of_keys_shares_with_those_who_load_all(self):
        write("model")
        whole, part = share("model"), share("model", keys=["first"])
        self.assert_tensors(whole)
        self.assert_tensors(part, {"first": TENSORS["first"]})
        self.assertEqual(statistic("gpu_mapped_files"), 1)

    def test_each_shard_is_shared_or_copied_by_itself(self):
        others = {"other": torch.ones(64), "empty": torch.ones(0, 3)}
        write("model")
        write(ELSEWHERE, others)
        with self.assertWarnsRegex(
            vramfs.NotSharedWarning, "is copied, not shared: .*not on"
        ) as got:
            found = vramfs.load_safetensors(["model", ELSEWHERE], "cuda", share=True)
        self.assertEqual(got.filename, __file__)
        self.assertEqual(vramfs.last_transfer(), ("copy", "the file is not on vramfs"))
        self.assert_tensors(found, {**TENSORS, **others})
        self.assertEqual(shared_names(found), ALIGNED)

    def test_the_host_gets_a_copy(self):
        write("model")
        with self.assertWarnsRegex(vramfs.NotSharedWarning, "only memory on a GPU"):
            found = vramfs.load_safetensors("model", share=True)
        self.assertTrue(torch.equal(found["large"], TENSORS["large"]))
        self.assertEqual(vramfs.last_transfer().path, "shared")

    def test_torch_for_amd_gets_its_tensors_through_the_host(self):
        write("model")
        with mock.patch("torch.version.hip", "6.0"):
            self.assert_tensors(vramfs.load_safetensors("model", "cuda"))
        self.assertEqual(vramfs.last_transfer().path, "shared")

    def test_nothing_is_shared_by_default(self):
        write("model")
        found = vramfs.load_safetensors("model", "cuda")
        found["large"].zero_()
        self.assertEqual(statistic("gpu_mappings"), 0)


class Mapping(Case):
    DATA = bytes(range(256)) * 9000

    def setUp(self):
        Path("data").write_bytes(self.DATA)

    def test_a_part_of_a_file_starts_at_an_aligned_address(self):
        for offset, length in (0, None), (77, 1000), (len(self.DATA) - 5, 99):
            buffer = vramfs.map("data", offset=offset, length=length)
            self.assertEqual((buffer.path, buffer.reason, buffer.device), ("mapped", "", "cuda:0"))
            self.assertEqual(buffer.__cuda_array_interface__["data"][0] % 256, 0)
            self.assertEqual(bytes_of(buffer), self.DATA[offset:][:length])
            del buffer

    def test_no_bytes_need_no_mapping(self):
        self.assertEqual(len(vramfs.map("data", offset=1 << 40)), 0)

    def test_a_copy_has_the_reason(self):
        first = vramfs.map("data")
        with self.assertWarnsRegex(vramfs.NotSharedWarning, "data is copied, not shared: "):
            second = vramfs.map("data", offset=1)
        self.assertEqual(second.path, "device")
        self.assertIn("already mapped with another alignment", second.reason)
        self.assertEqual((bytes_of(first), bytes_of(second)), (self.DATA, self.DATA[1:]))
