#!/usr/bin/env bats
# GPU mappings from PyTorch: through the package, and under `vramctl run --share`. Without a GPU the
# tensors are the host's; see cuda_on_host.py.

load ../../support/helpers
load ../../support/cuda
load mapping

export PYTHONDONTWRITEBYTECODE=1 VRAMFS_LIBRARY=$VRAMFS_TOOLS/../../lib/libvramfs.so.0
STAND_INS=$BATS_TEST_DIRNAME/../run

# passes MODULE [PREFIX...]
passes() {
  local python path=$SOURCE_ROOT/python:$SUPPORT:$BATS_TEST_DIRNAME
  python=$(python_with numpy torch)
  [[ $DEVICE == gpu ]] || path+=:$STAND_INS/stand_ins
  mount_on_card 48M
  WORK=$WORK PYTHONPATH=$path exits 0 "${@:2}" "$python" -X faulthandler -m unittest "$1"
  matches "$said" $'\nRan [1-9][0-9]* tests in [0-9.]+s\n\nOK($|\n)'
  [[ $said != *'Exception ignored'* ]] || fail "$said"
}

@test "pytorch: the package shares a file's memory, or says why not" {
  passes package_cases
}

@test "pytorch: under run --share, a plain move shares and any other copies" {
  if [[ $DEVICE == gpu ]]; then
    passes run_cases vramctl run --report --share
  else
    passes run_cases vramctl run --report
  fi
  matches "$said" 'vramctl run: [0-9.]+M more was shared with the volume, and not copied'
}

@test "pytorch: only --share patches tensors and turns off the loaders' warm-up" {
  local program='import torch, transformers.modeling_utils as t, diffusers.models.modeling_utils as d
print(torch.Tensor.to is torch.stock_to, t.caching_allocator_warmup(1), d._caching_allocator_warmup())'
  mkdir -p transformers diffusers/models
  touch {transformers,diffusers}/__init__.py # or the installed packages would come first
  echo 'def caching_allocator_warmup(model): return "warm"' >transformers/modeling_utils.py
  echo 'def _caching_allocator_warmup(): return "warm"' >diffusers/models/modeling_utils.py
  export PYTHONPATH=$STAND_INS/torch_stand_in STAND_IN_VERSION=2.8.0
  prints 'True warm warm' vramctl run python3 -c "$program"
  prints 'False None None' vramctl run --share python3 -c "$program"
  STAND_IN_VERSION=3.0.0 exits 0 vramctl run --share python3 -c "$program"
  matches "$said" '^vramctl run: nothing is shared: torch 3.0.0 is not .*True None None$'
  prints VRAMFS_RUN_SHARE=yes tail -n 1 <(vramctl run --share --env)
}
