"""What `vramctl run --share` does to torch's moves."""

import contextlib
import fcntl
import io
import mmap
import os
import runpy
import subprocess
import sys
import threading

import torch
from checkpoints import ALIGNED, ON_GPU, TENSORS, Case, shared_names, statistic, write
from safetensors import safe_open
from safetensors.torch import load_file

if not ON_GPU:  # the hook would have patched the stock methods, and only of a newer torch
    folder = os.environ["PYTHONPATH"].partition(":")[0]
    runpy.run_path(os.path.join(folder, "sharing.py"))["patch_tensors"](torch)


def moved(path="model", move=lambda tensor: tensor.to("cuda")):
    return {name: move(tensor) for name, tensor in load_file(path).items()}


class Subclass(torch.Tensor):
    pass


class Sharing(Case):
    def setUp(self):
        write("model", padding=48)

    def assert_shared(self, found):
        self.assert_tensors(found)
        self.assertEqual(shared_names(found), ALIGNED)
        self.assertEqual(found["large"].data_ptr() % 256, 0)
        self.assertEqual(statistic("gpu_mappings"), 1)

    def test_every_way_to_ask_for_a_plain_move_shares(self):
        for move in (
            lambda tensor: tensor.to("cuda"),
            lambda tensor: tensor.to(device=torch.device("cuda", 0), dtype=tensor.dtype),
            lambda tensor: tensor.to("cuda:0", None, True),
            lambda tensor: tensor.cuda(),
            lambda tensor: tensor.cuda(0, non_blocking=True),
        ):
            self.assert_shared(moved(move=move))

    def test_a_file_that_is_opened_for_the_gpu_shares(self):
        self.assert_shared(load_file("model", device="cuda"))

    def test_threads_share_one_mapping(self):
        found = {}
        with safe_open("model", "pt") as file:

            def load(name):
                found[name] = file.get_slice(name)[...].to("cuda")

            threads = [threading.Thread(target=load, args=[name]) for name in TENSORS]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        self.assert_shared(found)

    def test_a_module_shares_when_it_is_moved(self):
        layer = torch.nn.Linear(512, 512, bias=False)
        layer.weight = torch.nn.Parameter(load_file("model")["large"])
        layer.to("cuda")
        self.assertEqual(statistic("gpu_mappings"), 1)
        self.assertTrue(torch.equal(layer.weight.cpu(), TENSORS["large"]))

    def test_rows_are_shared(self):
        tensor = load_file("model")["large"]
        whole, rows = tensor.to("cuda"), tensor[3:5].to("cuda")
        self.assertEqual(rows.data_ptr(), whole[3].data_ptr())

    def test_any_other_move_gives_a_private_tensor(self):
        tensor, changed = (load_file("model")["large"] for _ in range(2))
        changed[100, 0] = -1
        image, wanted_image = (t.view(4, 4, 128, 128) for t in (tensor, TENSORS["large"]))
        pairs, wanted_pairs = (t.view(torch.complex64) for t in (tensor, TENSORS["large"]))
        cases = [
            (tensor.to("cuda", torch.float64), TENSORS["large"].double()),
            (tensor.to("cuda", copy=True), TENSORS["large"]),
            (tensor[:, :4].to("cuda"), TENSORS["large"][:, :4]),
            (tensor.clone().to("cuda"), TENSORS["large"]),
            (changed.to("cuda"), changed),
            (image.to("cuda", memory_format=torch.channels_last), wanted_image),
            (pairs.conj().to("cuda"), wanted_pairs.conj()),
            (tensor.as_subclass(Subclass).to("cuda"), TENSORS["large"]),
            (torch.nn.Parameter(tensor).to("cuda").detach(), TENSORS["large"]),
        ]
        self.assertEqual(statistic("gpu_mappings"), 0)
        for found, wanted in cases:
            self.assertTrue(torch.equal(found.cpu(), wanted))
            found.zero_()
        self.assertIs(tensor.to("cpu"), tensor)
        self.assertRaises((RuntimeError, TypeError), tensor.to, "no such device")

    def test_a_new_version_of_the_file_gets_a_mapping_of_its_own(self):
        old = moved()
        write("next", {name: tensor + 1 for name, tensor in TENSORS.items()}, padding=48)
        with open("next", "rb") as source, open("model", "r+b") as target:
            target.write(source.read())
        self.assert_tensors(moved(), {name: tensor + 1 for name, tensor in TENSORS.items()})
        self.assert_tensors(old)

    def test_a_mapping_stays_until_the_cache_is_emptied_or_another_is_made(self):
        write("other")
        moved()
        self.assertEqual(statistic("gpu_mappings"), 1)
        kept = moved("other")
        torch.cuda.empty_cache()
        self.assert_shared(kept)

    def test_another_gpu_gets_no_view_of_the_first_ones_mapping(self):
        tensor = load_file("model")["large"]
        first = tensor.to("cuda:0")
        with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.suppress(RuntimeError):
            self.assertNotEqual(tensor.to("cuda:1").data_ptr(), first.data_ptr())
        self.assertIn("is copied, not shared", said.getvalue())

    def test_a_lazy_module_can_be_moved(self):
        self.assertEqual(torch.nn.LazyLinear(3).to("cpu")(torch.ones(2)).shape, (3,))

    def test_the_program_keeps_its_lock(self):
        write("locked")
        attempt = "import fcntl; fcntl.lockf(open('locked', 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
        with open("locked", "r+b") as file, contextlib.redirect_stderr(io.StringIO()) as said:
            fcntl.lockf(file, fcntl.LOCK_EX)
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            torch.frombuffer(memory, dtype=torch.uint8).to("cuda")
            done = subprocess.run([sys.executable, "-c", attempt], capture_output=True)
        self.assertIn(b"BlockingIOError", done.stderr)
        self.assertIn("the file is locked", said.getvalue())

    def test_a_file_that_is_not_shared_is_named_once(self):
        with open("plain", "wb") as file:
            file.write(bytes(4096))
        tensor = torch.from_file("plain", size=4096, dtype=torch.uint8)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            tensor.to("cuda").add_(1)
            tensor.to("cuda").add_(1)
        self.assertRegex(
            said.getvalue(),
            r"\Avramctl run: '.*/plain' is copied, not shared: it is not a safetensors file\n\Z",
        )
