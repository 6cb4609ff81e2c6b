# What the suites of `vramctl run` share.

setup_file() {
  prepare_suite
  install "$VRAMFS_TOOLS/runcheck" "$SUITE/bin"
}

# A GPU needs a larger file to overflow the staging buffer. Some cases take all its free memory,
# which the daemon must not need just then.
mount_for_runs() {
  if [[ $DEVICE == cpu ]]; then
    mount_importing 64M "$@"
  else
    mount_importing 1G "$@"
    await_kernels
  fi
}

# The causes that the report gives, by a word for each.
declare -gA CAUSES=(
  [unmapped]='the source was not a mapping of a file on a volume'
  [gone]='the mapped file had been deleted or replaced, or could not be opened again'
  [changed]='the program had changed its private mapping'
  [short]='the copy went past the end of the file'
  [pinned]='the program had pinned the mapping with cudaHostRegister'
  [target]='the target was not plain memory of the current GPU'
  [graph]='the stream was being captured into a graph'
  [busy]='the stream was busy for longer than an ordinary copy takes'
  [room]='the GPU had no room for a staging buffer'
)

# under_run [--old-kernel] CASE: the case passes, with its checks of which way each copy went.
# The report is left in $said.
under_run() {
  exits 0 env RUNCHECK_STATS="$MNT/.vramfs/stats" vramctl run --report runcheck "$@"
}

# gave_causes [WORD...]: the report in $said gives exactly those causes, in the order of CAUSES.
gave_causes() {
  local word wanted=()
  for word in "$@"; do
    wanted+=("${CAUSES[$word]}")
  done
  # shellcheck disable=SC2154 # exits sets it
  prints "$(printf '%s\n' "${wanted[@]}")" sed -n 's/^vramctl run:   [^:]*: //p' <<<"$said"
}

# same_result CASE: the case passes by itself, which shows that it expects the right bytes, and
# then under `vramctl run`.
same_result() {
  runcheck "$1"
  under_run "$1"
}

# passes CASE [WORD...]: the same, and only those causes sent bytes through the host.
passes() {
  same_result "$1"
  gave_causes "${@:2}"
}
