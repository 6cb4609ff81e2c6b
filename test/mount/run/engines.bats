#!/usr/bin/env bats
# The real torch and safetensors under `vramctl run`. Only a run on a GPU includes this suite.

load ../../support/helpers

@test "engines: what diffusers, vLLM and ComfyUI ask of torch stays on the GPU, and is right" {
  python=$(python_with torch safetensors)
  mount_sized 1G
  exits 0 vramctl run "$python" -B "$BATS_TEST_DIRNAME/engine_cases.py"
  matches "$said" $'\nRan [1-9][0-9]* tests in [0-9.]+s\n\nOK$'
}

@test "engines: --share leaves torch.compile working, and says if nothing is shared" {
  python=$(python_with torch)
  exits 0 vramctl run --share "$python" -B -c '
import torch
def convert(x):
    return x.to(torch.float64) + torch.Tensor.to(x, torch.float16)
with torch.device("cpu"):
    assert torch.compile(convert, backend="eager", fullgraph=True)(torch.ones(1)).item() == 2
assert torch.ones(1).to(tensor=torch.ones(1, dtype=torch.int8)).dtype == torch.int8
print("moving", flush=True)
torch.ones(64 << 20, dtype=torch.uint8).to("cuda:0")'
  matches "$said" $'moving\nvramctl run: nothing is shared so far'
}
