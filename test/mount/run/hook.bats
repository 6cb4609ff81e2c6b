#!/usr/bin/env bats
# The Python start-up hook of `vramctl run`, with a stand-in for safetensors.

load ../../support/helpers

export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$BATS_TEST_DIRNAME/stand_ins
IS_PATCHED='import safetensors as s; print(s.safe_open is not s._native.safe_open)'

# agrees COMMAND...: it succeeds, and prints the same under `vramctl run`. Sets $said.
agrees() {
  exits 0 "$@"
  local wanted=$said
  exits 0 vramctl run "$@"
  equal "$said" "$wanted"
}

@test "hook: safetensors moves tensors to a GPU from its mapping, and is otherwise the same" {
  python=$(python_with numpy torch)
  mount_volume
  exits 0 env WORK="$WORK" vramctl run "$python" "$BATS_TEST_DIRNAME/safetensors_cases.py"
  matches "$said" $'\nRan [1-9][0-9]* tests in [0-9.]+s\n\nOK$'
}

@test "hook: torch.load maps a file only if no tensor stays on the host" {
  mount_volume
  WORK=$WORK STAND_IN_VERSION=2.8.0+cu128 PYTHONPATH=$BATS_TEST_DIRNAME/torch_stand_in \
    vramctl run python3 "$BATS_TEST_DIRNAME/torch_cases.py"
  for version in 1.13.0 2.2.2 2.9.0a0+git1 2.99.0 3.0.0; do
    prints None env STAND_IN_VERSION="$version" PYTHONPATH="$BATS_TEST_DIRNAME/torch_stand_in" \
      vramctl run python3 -c 'import torch; print(torch.load("stored", "cuda"))'
  done
}

# bats test_tags=quick
@test "hook: only the known versions of safetensors are patched" {
  for version in 0.8.0 0.8.12; do
    prints True env STAND_IN_VERSION="$version" vramctl run python3 -c "$IS_PATCHED"
  done
  for version in 0.7.0 0.9.0 0.80.0 0.8.0rc1 10.8.0 ''; do
    prints False env STAND_IN_VERSION="$version" vramctl run python3 -c "$IS_PATCHED"
  done
}

# bats test_tags=quick
@test "hook: it imports nothing at the start, and sys.path is as without it" {
  local program='import sys; print(sys.path, sorted(set(sys.modules) - {"sitecustomize"}))'
  agrees python3 -c "$program"
  unset PYTHONPATH
  agrees python3 -c "$program"
  allow_preloading
  agrees vramctl run python3 -c "$program"
  PYTHONPATH=relative::$WORK agrees python3 -c "$program"
}

@test "hook: the user's own sitecustomize runs once, keeps its name, and has its failure reported" {
  mkdir own
  PYTHONPATH+=:$WORK/own
  echo 'print("own"); import safetensors' >own/sitecustomize.py
  agrees python3 -c 'import sitecustomize; print(sitecustomize.__file__)'
  equal "$said" $'own\n'"$WORK/own/sitecustomize.py"
  prints $'own\nTrue' vramctl run python3 -c "$IS_PATCHED"
  for text in 'import absent' 'raise KeyError(1)' '('; do
    echo "$text" >own/sitecustomize.py
    agrees python3 -c 'import sys; print("sitecustomize" in sys.modules)'
    matches "$said" '^Error in sitecustomize.*False$'
    prints True vramctl run python3 -c "$IS_PATCHED"
  done
}

@test "hook: a virtual environment needs no install, and keeps its sitecustomize" {
  python3 -m venv --without-pip venv
  unset PYTHONPATH
  packages=$(echo venv/lib/python3*/site-packages)
  cp -r "$BATS_TEST_DIRNAME/stand_ins/safetensors" "$packages"
  prints True vramctl run venv/bin/python -c "$IS_PATCHED"
  echo 'print("own")' >"$packages/sitecustomize.py"
  agrees venv/bin/python -c 'import sitecustomize, sys; print(sitecustomize.__file__, sys.path)'
}

@test "hook: an import that would fail still does, and none fails or hangs because of the hook" {
  local attempt='try: import safetensors
except Exception as error: print(repr(error))'
  agrees python3 -c "import sys; sys.path[:] = []"$'\n'"$attempt"
  matches "$said" ModuleNotFoundError
  mkdir safetensors
  echo 'raise KeyError(1)' >safetensors/__init__.py
  agrees python3 -c "$attempt"
  equal "$said" 'KeyError(1)'
  rm -r safetensors

  # Python can be built without ctypes.
  prints False vramctl run python3 -c "import sys; sys.modules['ctypes'] = None; $IS_PATCHED"
  vramctl run python3 "$BATS_TEST_DIRNAME/racing_import.py"
}
