#!/usr/bin/env bats
# The real torch and safetensors under `vramctl run`. Only a run on a GPU includes this suite.

load ../../support/helpers

@test "engines: what diffusers, vLLM and ComfyUI ask of torch stays on the GPU, and is right" {
  python=$(python_with torch safetensors)
  mount_sized 1G
  exits 0 vramctl run "$python" -B "$BATS_TEST_DIRNAME/engine_cases.py"
  matches "$said" $'\nRan [1-9][0-9]* tests in [0-9.]+s\n\nOK$'
}
