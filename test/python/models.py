"""load_safetensors() of folders, indexes and lists, and of some of their tensors."""

import json
import os
import tempfile
from pathlib import Path
from unittest import mock

import torch
import vramfs
from support import DEVICE, FAST_PATH, MIB, WORK, safetensors_file, tensor_fields
from tensors import TensorCase
from vramfs import HeaderError, _transfers

ONE, TWO = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"
TENSORS = {"b": torch.arange(5.0), "a": torch.ones(3, dtype=torch.int8), "c": torch.arange(7)}
WEIGHT_MAP = {"c": TWO, "a": ONE, "b": ONE}


def some(names):
    return {name: TENSORS[name] for name in names}


class ModelCase(TensorCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(os.path.relpath(tempfile.mkdtemp(prefix="[model]", dir=".")))

    def save(self, name, keys):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        vramfs.save_safetensors({key: TENSORS.get(key, torch.ones(1)) for key in keys}, path)
        return path

    def index(self, weight_map=WEIGHT_MAP, name=INDEX):
        document = {"metadata": {"total_size": float("nan")}, "weight_map": weight_map}
        (self.folder / name).write_text(json.dumps(document, indent=2))
        return self.folder / name

    def shards(self):
        return [self.save(ONE, "ba"), self.save(TWO, "c")]

    def assert_loads(self, path, names="bac", keys=None):
        found = vramfs.load_safetensors(path, DEVICE, keys)
        self.assertEqual(list(found), list(names))
        self.assert_same(found, some(names))

    def assert_refused(self, error, cause, path=None, keys=None):
        """No memory may be taken first, and no descriptor may stay open."""
        before = len(os.listdir("/proc/self/fd"))
        with mock.patch.object(_transfers, "new_memory", side_effect=AssertionError):
            with self.assertRaisesRegex(error, cause):
                vramfs.load_safetensors(self.folder if path is None else path, DEVICE, keys)
        self.assertEqual(len(os.listdir("/proc/self/fd")), before)


class Lists(ModelCase):
    def test_files_load_in_the_order_given(self):
        one, two = self.shards()
        self.assert_loads([str(one), os.fsencode(two)])
        self.assert_path(FAST_PATH)
        self.assert_loads(iter([two, one]), "cba")

    def test_the_slowest_path_is_reported(self):
        vramfs.save_safetensors(some("c"), WORK / "shard")
        self.assert_loads([WORK / "shard", self.save(ONE, "ba")], "cba")
        self.assert_path("copy")

    def test_bad_lists(self):
        one, other = self.save(ONE, "ba"), self.save("other", "ac")
        self.assert_refused(HeaderError, f"'a' is in both .*{ONE} and .*other", [one, other])
        self.assert_refused(FileNotFoundError, "absent", [one, "absent"])
        self.assert_refused(ValueError, "empty", [])
        self.assert_refused(TypeError, "int", [one, 3])


class Keys(ModelCase):
    def test_only_the_chosen_tensors_are_returned(self):
        self.shards()
        self.assert_loads(self.folder, "ac", keys=iter("cac"))
        self.assert_loads(self.folder, "", keys=[])
        found = vramfs.load_safetensors(self.save("file", ["name", "n"]), keys="name")
        self.assertEqual(list(found), ["name"])

    def test_the_others_take_no_memory_and_need_no_dtype(self):
        size = 1 << 42
        header = {
            "small": tensor_fields(),
            "odd": tensor_fields("F6_E2M3", [4], [4, 7]),
            "huge": tensor_fields("U8", [size], [7, 7 + size]),
        }
        path = self.folder / "file"
        path.write_bytes(safetensors_file(header, b"1234567"))
        os.truncate(path, path.stat().st_size + size)
        with mock.patch.object(_transfers, "new_memory", wraps=_transfers.new_memory) as taken:
            found = vramfs.load_safetensors(path, DEVICE, ["small"])
        self.assertEqual(found["small"].tolist(), list(b"1234"))
        self.assertLess(taken.call_args.args[0], MIB)

    def test_an_index_spares_the_other_shards(self):
        self.save(TWO, "c")
        self.assert_loads(self.index(), "c", keys=["c"])

    def test_bad_keys(self):
        files = self.shards()
        self.assert_refused(KeyError, "'x' is not in any of the 2 files", files, ["a", "x"])
        self.assert_refused(KeyError, "'x' is not in .*json, nor are 1", self.index(), ["x", "y"])
        self.assert_refused(TypeError, "must be a string", files, [0])


class Indexes(ModelCase):
    def test_as_editors_save_it(self):
        self.shards()
        text = self.index().read_text().replace("\n", "\r\n")
        for encoding in "utf-8", "utf-8-sig", "utf-16":
            (self.folder / INDEX).write_bytes(text.encode(encoding))
            self.assert_loads(self.folder / INDEX)
            self.assert_path(FAST_PATH)

    def test_other_letter_cases_and_spellings(self):
        self.save(ONE.upper(), "ba")
        self.save("more/" + TWO, "c")
        index = self.index({"a": ONE, "b": "./" + ONE, "c": "more/" + TWO}, INDEX.upper())
        self.assert_loads(index)
        self.assert_loads(self.folder)

    def test_in_the_current_folder(self):
        self.shards()
        self.index({**WEIGHT_MAP, "c": TWO.replace("safet", "safeT")})
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        self.assert_loads(INDEX)

    def test_a_safetensors_file_may_have_any_name(self):
        self.assert_loads(self.save("weights.json", "bac"))

    def test_shards_outside_the_folder(self):
        file = self.save("file", "a")
        (self.folder / "inner").mkdir()
        for shard in "../file", "x/../../file", str(file.absolute()):
            index = self.index({"a": shard}, "inner/index.json")
            self.assert_refused(HeaderError, "outside the index's folder", index)

    def test_disagreement_with_the_shards(self):
        self.shards()
        for weight_map, error, cause in (
            ({**WEIGHT_MAP, "x": TWO}, HeaderError, f"puts tensor 'x' in .*{TWO}, which lacks it"),
            ({**WEIGHT_MAP, "a": TWO}, HeaderError, f"does not put tensor 'a' in .*{ONE}"),
            ({"a": ONE, "c": TWO}, HeaderError, f"does not put tensor 'b' in .*{ONE}"),
            ({**WEIGHT_MAP, "x": "x/y"}, FileNotFoundError, f"shard that .*{INDEX} names .*x/y"),
        ):
            self.assert_refused(error, cause, self.index(weight_map))

    def test_malformed(self):
        for text, cause in (
            (b"", "not valid JSON"),
            (b'{"weight_map": {"a": "\xff"}}', "not valid JSON"),
            (b"[" * 200_000, "not valid JSON"),
            (b'{"weight_map": {"a": "x", "a": "y"}}', "'a' has two values"),
            (b"[]", "no weight_map"),
            (b'{"model_type": "llama"}', "no weight_map"),
            (b'{"weight_map": {}}', "no weight_map"),
            (b'{"weight_map": {"a": 1}}', "no file name"),
            (b'{"weight_map": {"a": ""}}', "no file name"),
            (b'{"weight_map": {"a": "x\\u0000"}}', "no file name"),
        ):
            (self.folder / INDEX).write_bytes(text)
            self.assert_refused(HeaderError, f"{INDEX}: .*{cause}")


class Folders(ModelCase):
    def test_without_an_index(self):
        self.save("one.safetensors", "ba")
        self.save("two.SafeTensors", "c")
        for name in "._one.safetensors", "config.json", "pytorch_model.bin":
            (self.folder / name).write_text("no tensors")
        self.assert_loads(self.folder)
        self.assert_loads(os.fsencode(self.folder) + b"/")

    def test_the_index_chooses_among_variants(self):
        self.shards()
        self.index()
        self.save("consolidated.safetensors", "xyz")
        self.save("model.fp16.safetensors", "abc")
        variant = self.index(dict.fromkeys("abc", "model.fp16.safetensors"), "index.fp16.json")
        self.assert_loads(self.folder)
        self.assert_loads(variant, "abc")
        self.index(name="consolidated.safetensors.index.json")
        self.assert_refused(HeaderError, f"indexes consolidated.*json, {INDEX}: name the one")

    def test_one_file_beside_the_index_of_its_shards(self):
        self.shards()
        index = self.index()
        whole = self.save("model.safetensors", "abc")
        self.assert_refused(HeaderError, f"both model.safetensors and the index {INDEX}.*name the")
        self.assert_loads(index)
        self.index(dict.fromkeys("abc", whole.name))
        self.assert_loads(self.folder, "abc")

    def test_variants_without_an_index(self):
        for names, cause in (
            (("model.safetensors", "model.fp16.safetensors"), "in both .*fp16.* variants"),
            (("model.safetensors", "consolidated.safetensors"), "consolidated.*, model.*variants"),
            ((ONE, TWO, "consolidated.safetensors"), f"consolidated.*, {ONE} .*variants"),
            ((ONE, TWO, ONE.replace(".", ".fp16.")), f"fp16.*, {ONE} .*variants"),
        ):
            paths = [self.save(name, ["a" if "both" in cause else name]) for name in names]
            self.assert_refused(HeaderError, cause)
            for path in paths:
                path.unlink()

    def test_a_missing_shard_without_an_index(self):
        self.save(ONE, "ba")
        self.assert_refused(FileNotFoundError, "Shard 2 of 2 is missing")
        self.save(ONE.replace("1", "0"), "c")
        self.assert_loads(self.folder, "cba")

    def test_a_hugging_face_cache(self):
        snapshot = self.folder / "snapshots/0abc"
        snapshot.mkdir(parents=True)
        (self.folder / "blobs").mkdir()
        for number, path in enumerate([*self.shards(), self.index()]):
            path.rename(self.folder / f"blobs/{number}")
            (snapshot / path.name).symlink_to(f"../../blobs/{number}")
        self.assert_loads(snapshot)
        self.assert_path(FAST_PATH)
        self.assert_loads(snapshot / INDEX)
        self.assert_refused(HeaderError, "in the subfolders snapshots/0abc: ")
        (self.folder / "blobs/1").unlink()
        self.assert_refused(FileNotFoundError, f"leads to ../../blobs/1, which .*{TWO}", snapshot)

    def test_a_diffusers_pipeline(self):
        self.save("unet/diffusion_pytorch_model.safetensors", "ba")
        self.save("vae/diffusion_pytorch_model.safetensors", "c")
        self.assert_refused(HeaderError, "in the subfolders unet, vae: ")
        self.assert_loads(self.folder / "unet", "ba")
        (self.folder / "model_index.json").write_text("{}")
        self.save("example-lora.safetensors", "x")
        self.assert_refused(HeaderError, "in the subfolders unet, vae: ")

    def test_no_safetensors(self):
        self.assert_refused(FileNotFoundError, "has no .safetensors file: ")
        for name, kind in ("pytorch_model.bin", "PyTorch"), ("model.gguf", "GGUF"):
            (self.folder / name).touch()
            self.assert_refused(FileNotFoundError, f"{kind} file {name} .*'vramctl run'")
