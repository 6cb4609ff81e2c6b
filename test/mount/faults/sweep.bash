# What the suites of the fault sweep share. Load it after helpers and faulty.
# shellcheck disable=SC2154 # helpers.bash sets these

# Each commit takes another sample of the calls. Outside a repository the seed is 0.
commit_seed() {
  echo $((16#0$(git -c safe.directory='*' -C "$SOURCE_ROOT" rev-parse HEAD 2>/dev/null | head -c 6)))
}

# sweep STRIDE ARGUMENT...: runs sweep.py on every STRIDE-th call.
sweep() {
  local seed=${VRAMFS_TEST_SEED:-$(commit_seed)}
  echo "VRAMFS_TEST_SEED=$seed"
  use_faulty_daemon
  VRAMFS_TEST_SEED=$seed MNT=$MNT WORK=$WORK VRAMFS_TEST_FAULT_STRIDE=${VRAMFS_TEST_FAULT_STRIDE:-$1} \
    run_python sweep.py "${@:2}" -d "$DEVICE" | sed 's/^/# /' >&3
}
