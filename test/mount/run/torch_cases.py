"""Which calls of torch.load the hook has map their file. Run like safetensors_cases.py."""

import os
import zipfile
from pathlib import Path

import torch

elsewhere = os.path.join(os.environ["WORK"], "stored")
for path in "stored", "deflated", elsewhere:
    method = zipfile.ZIP_DEFLATED if path == "deflated" else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("model/data.pkl", "bytes")
Path("legacy").write_bytes(b"a pickle")
Path("prefixed").write_bytes(b"a pickle" + Path("stored").read_bytes())

assert torch.load("stored", "cuda")
assert torch.load(map_location=torch.device("cuda:1"), f=Path("stored"), weights_only=True)
assert torch.serialization.load is torch.load and torch.load.__name__ == "load"
assert torch.load("stored", "cuda", mmap=False) is False
for place in None, "cpu", torch.device("meta"), {"cpu": "cuda"}, lambda storage, _: storage:
    assert torch.load("stored", place) is None, place
for file in "deflated", "legacy", "prefixed", elsewhere, os.open("stored", os.O_RDONLY):
    assert torch.load(file, "cuda") is None, file
try:
    torch.load("absent", "cuda")
except FileNotFoundError:
    pass
else:
    raise AssertionError("an absent file was loaded")
