# Every mount suite loads this first. It gives each test a folder ($WORK), a mount point ($MNT), a
# deadline and its clean-up, and has the functions that mount a volume and look at it.
# shellcheck disable=SC2034 # the constants are for the tests

SUPPORT=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
SOURCE_ROOT=${SUPPORT%/test/support}
VRAMFS_BIN=$(realpath -m "${VRAMFS_BIN:-$SOURCE_ROOT/bin}")
VRAMFS_TOOLS=$(realpath -m "${VRAMFS_TOOLS:-$SOURCE_ROOT/build/release/test/tools}")
export SOURCE_ROOT VRAMFS_BIN VRAMFS_TOOLS

# shellcheck source=test/support/assert.bash
source "$SUPPORT/assert.bash"
# shellcheck source=test/support/sanitizers/options.bash
source "$SUPPORT/sanitizers/options.bash"

KIB=1024
MIB=$((1024 * KIB))
GIB=$((1024 * MIB))
CHUNK=$((64 * KIB))

# These need no entry in /etc/passwd or /etc/group.
ALICE=61001
BOB=61002
STAFF=61100

DEVICE=${VRAMFS_TEST_DEVICE:-cpu}
MOUNT_OPTIONS=(-d "$DEVICE" ${VRAMFS_TEST_OPTIONS:+-o "$VRAMFS_TEST_OPTIONS"})

HARMLESS_LOG='^vramfs: warning: '

# The daemon's deadline comes before bats's: only its death frees a program stuck in a request.
DEADLINE=${VRAMFS_TEST_DEADLINE:-240}
BATS_TEST_TIMEOUT=$((DEADLINE + 20))

# Makes the folder $SUITE, and puts copies of the programs there and on the PATH. Tests also run them
# as other users, who may be able to enter neither the checkout nor bats's own folders.
prepare_suite() {
  local source
  SUITE=$(mktemp -d "${TMPDIR:-/tmp}/vramfs-test.XXXXXX")
  export SUITE PATH=$SUITE/bin:$PATH:/usr/sbin:/sbin LC_ALL=C TZ=UTC
  export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$SUITE/pocl}
  chmod 755 "$SUITE"
  install -d -m 755 "$SUITE/bin"
  install -m 644 "$SUPPORT"/sanitizers/*.supp "$SUITE"
  install "$VRAMFS_BIN"/{vramfs,vramctl,vramfs-extract,vramfs-zgrep,vramfs-web} "$VRAMFS_TOOLS/vramfs-faulty" "$SUITE/bin"
  install -D -m 644 -t "$SUITE/bin/preload" "$VRAMFS_BIN"/preload/*.{so,py}
  for source in "$SUPPORT"/tools/*.c; do
    install "$VRAMFS_TOOLS/$(basename "$source" .c)" "$SUITE/bin"
  done
}

# A suite that defines its own setup_file must call prepare_suite first.
setup_file() {
  prepare_suite
}

teardown_file() {
  rm -rf --one-file-system "$SUITE"
}

setup() {
  set -o pipefail
  umask 022
  WORK=$SUITE/$BATS_SUITE_TEST_NUMBER
  MNT=$WORK/mnt
  LOG=$WORK/daemon.log
  supervisor=
  children=()
  other_mounts=() # mounts of other filesystems, which teardown unmounts last
  mkdir -p "$MNT"
  mkdir -m 1777 "$WORK/reports"
  export_sanitizer_options "$SUITE" "log_path=$WORK/reports/sanitizer"
  cd "$WORK" || return 1
}

# A suite that defines its own teardown must call teardown_volume last.
teardown() {
  teardown_volume
}

# This runs in a trap, where a bare `return` gives the status from before the trap: always give one.
teardown_volume() {
  local status=0
  end_children
  if [[ $supervisor ]]; then
    unmount_volume || status=1
  fi
  remove_leftovers || status=1
  if ((${#other_mounts[@]})); then
    umount -l "${other_mounts[@]}" || status=1
  fi
  if compgen -G "$WORK/reports/*" >/dev/null; then
    cat "$WORK"/reports/*
    status=1
  fi
  rm -rf --one-file-system "$WORK"
  return "$status"
}

needs_root() {
  ((EUID == 0)) || fail "this test needs root: run scripts/test.sh, which uses sudo"
}

# small_disk DIR SIZE: mounts a tmpfs there, until the test ends.
small_disk() {
  needs_root
  mkdir -p "$1"
  mount -t tmpfs -o "size=$2" none "$1"
  other_mounts+=("$1")
}

# as_user UID[:GROUP,...] COMMAND...: the primary group has the user's number.
as_user() {
  local uid=${1%%:*} groups=--clear-groups
  [[ $1 != *:* ]] || groups=--groups=${1#*:}
  setpriv --reuid="$uid" --regid="$uid" "$groups" "${@:2}"
}

# Takes MODE|none and a command, which it runs in a mount namespace whose /dev/fuse has that mode.
with_private_dev=(unshare --mount --propagation private "$SUPPORT/private-dev.sh")

# The mount table alone is consulted, so these work on a dead or stuck mount too.
mount_field() {
  awk -v path="$MNT" -v field="$1" '$2 == path { print $field }' /proc/self/mounts
}

is_mounted() {
  [[ $(mount_field 2) ]]
}

has_ended() {
  local state
  read -r _ _ state _ 2>/dev/null <"/proc/$1/stat" || return 0
  [[ $state == Z ]]
}

# mount_volume [OPTION...]: mounts the default size, and enters the mount.
mount_volume() {
  mount_sized "${VRAMFS_TEST_SIZE:-64M}" "$@"
}

# mount_roomy [OPTION...]: the same for up to 256 MiB of files. PoCL is slower to mount that much.
mount_roomy() {
  mount_sized "${VRAMFS_TEST_SIZE:-256M}" "$@"
}

# mount_sized SIZE [OPTION...]
mount_sized() {
  start_daemon "$MNT" "$1" --foreground "${MOUNT_OPTIONS[@]}" "${@:2}"
  prints "$DEVICE" statistic device_0_type
}

# start_daemon ARGUMENT...: runs vramfs with exactly these arguments, which must keep it in the
# foreground, and enters the mount. $supervisor is the process that enforces its deadline.
start_daemon() {
  timeout --foreground -s KILL "$DEADLINE" vramfs "$@" >"$LOG" 2>&1 3>&- &
  supervisor=$!
  until [[ -e $MNT/.vramfs/stats ]]; do
    if has_ended "$supervisor"; then
      fail "vramfs did not mount"
      return 1
    fi
    sleep 0.02
  done
  cd "$MNT" || return 1
}

# ASan's runtime refuses to start after a preloaded library, unless it is told not to mind.
allow_preloading() {
  export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
}

# build_library SOURCE LIBRARY [FLAG...]: compiles a C file into a library that can be preloaded.
build_library() {
  cc -shared -fPIC -D_GNU_SOURCE -o "$2" "$1" -ldl "${@:3}"
}

# run_python SCRIPT [ARGUMENT...]: runs a script that lies beside the suite. It may import common.py
# and panel.py.
run_python() {
  PYTHONPATH=$SUPPORT:$SUPPORT/faults python3 -B "$BATS_TEST_DIRNAME/$1" "${@:2}"
}

# python_with MODULE...: the system's packages are not seen by another Python that is first on PATH.
python_with() {
  local python
  local probe='import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))'
  for python in ${VRAMFS_TEST_PYTHON:-python3 /usr/bin/python3}; do
    if "$python" -c "$probe" "$@"; then
      echo "$python"
      return 0
    fi
  done
  fail "no Python has all of: $*; name one in VRAMFS_TEST_PYTHON"
}

# Waits until the kernels that a mount compiles in the background have passed their known-answer
# tests. Those allocate and send commands, which would disturb a test that counts or fails either.
await_kernels() {
  genlog 1K >"$MNT/.warm-up"
  sync "$MNT/.warm-up"
  vramctl grep -c GET "$MNT/.warm-up" >/dev/null
  vramctl hash "$MNT/.warm-up" >/dev/null
  rm "$MNT/.warm-up"
}

# Checks the volume, unmounts it, and checks how the daemon ended.
unmount_volume() {
  local status=0
  leave_mount
  vramctl fsck "$MNT" >"$WORK/fsck" 2>&1 || fail "fsck failed:" "$(<"$WORK/fsck")" || status=1
  prints ok statistic state || status=1
  prints 0 statistic device_errors || status=1
  if ! eventually unmount; then
    kill "$supervisor"
    status=1
  fi
  await_daemon || status=1
  return "$status"
}

unmount() {
  if ((EUID == 0)); then
    umount "$@" "$MNT"
  else
    fusermount3 -u "${@/#-l/-z}" "$MNT"
  fi
}

# remount OPTIONS: changes the mount's flags without calling mount.vramfs. It forces mount(2), since
# FUSE refuses the options that mount passes to fsconfig(2).
remount() {
  LIBMOUNT_FORCE_MOUNT2=always mount -i -o "remount,$1" "$MNT"
}

# The daemon must exit with 0, having logged nothing but lines that match HARMLESS_LOG.
await_daemon() {
  local status=0
  wait "$supervisor" || status=$?
  supervisor=
  if ((status != 0)) || grep -Eqv "$HARMLESS_LOG" "$LOG"; then
    fail "the daemon exited with status $status and logged:" "$(<"$LOG")"
  fi
}

# end_daemon STATUS: waits for the daemon to exit with that status, whatever it has logged.
end_daemon() {
  local status=0
  wait "$supervisor" || status=$?
  supervisor=
  equal "$status" "$1"
}

# Leaves the mount's directory, and closes this shell's descriptors of files on it.
leave_mount() {
  local fd table=/proc/$BASHPID/fd
  cd "$WORK" || return 1
  # shellcheck disable=SC2044 # only numbers are printed
  for fd in $(find "$table" \( -lname "$MNT/*" -o -lname "$MNT" \) -printf '%f ' 2>/dev/null); do
    exec {fd}>&-
  done
}

# A daemon that went to the background is known only by its command line, which names $WORK.
detached_daemons() {
  pgrep -f "^vramfs .*/${SUITE##*/}/${WORK##*/}/" || true
}

# Nothing should be left by now, so finding anything is a failure. A daemon gets time to exit, since
# a busy driver can take seconds to let it go.
remove_leftovers() {
  local status=0 pid
  leave_mount
  is_mounted || eventually prints '' detached_daemons || true
  for pid in $(detached_daemons); do
    kill -KILL "$pid"
    fail "a daemon was left running" || status=1
  done
  while is_mounted; do
    fail "a mount was left behind" || status=1
    unmount -l || break
  done
  return "$status"
}

# spawn COMMAND...: runs it in the background, until await_children or the test's end.
spawn() {
  "$@" 3>&- &
  children+=($!)
}

await_children() {
  local pid status=0
  for pid in "${children[@]}"; do
    wait "$pid" || fail "a background command exited with status $?" || status=1
  done
  children=()
  return "$status"
}

end_children() {
  if ((${#children[@]})); then
    kill "${children[@]}" 2>/dev/null || true
    await_children 2>/dev/null || true
  fi
}

# statistic KEY: prints that figure of /.vramfs/stats.
statistic() {
  local key value
  while read -r key value; do
    if [[ $key == "$1" ]]; then
      echo "$value"
      return 0
    fi
  done <"$MNT/.vramfs/stats"
  fail "no $1 in stats"
}

# growth KEY COMMAND...: prints by how much the command raises that statistic.
growth() {
  local before after
  before=$(statistic "$1") || return 1
  "${@:2}" >/dev/null || return 1
  after=$(statistic "$1") || return 1
  echo $((after - before))
}

# traced PATH FIELD: prints a figure of /.vramfs/trace.json, such as `traced read_direct bytes`.
traced() {
  jq ".$1.$2" "$MNT/.vramfs/trace.json"
}

# put TEXT PATH and append TEXT PATH: redirections that can be passed to `fails`.
put() {
  printf '%s' "$1" >"$2"
}

append() {
  printf '%s' "$1" >>"$2"
}

# fill_volume PATH: writes what cannot be compressed, until ENOSPC. For volumes of 64 MiB at most.
fill_volume() {
  fails ENOSPC dd if=/dev/urandom of="$1" bs=1M count=65 status=none
}

# refuses_to_start STATUS REGEX COMMAND...: it prints one message, which matches, and mounts nothing.
refuses_to_start() {
  exits "$1" timeout -s KILL "$DEADLINE" "${@:3}"
  said=$(grep -v '^vramfs: warning: ' <<<"$said")
  matches "$said" $'^vramfs: [^\n]+$'
  matches "$said" "$2"
  exits 1 is_mounted
  eventually prints '' detached_daemons
}

# agrees_with_grep ARGUMENT...: the same output and status as GNU grep.
agrees_with_grep() {
  local ours=0 theirs=0
  vramctl grep "$@" >"$WORK/ours" 2>"$WORK/ours.err" || ours=$?
  grep "$@" >"$WORK/theirs" 2>/dev/null || theirs=$?
  if ((ours != theirs)) || ! cmp "$WORK/ours" "$WORK/theirs"; then
    diff -a "$WORK/ours" "$WORK/theirs" | head -n 10 | cut -c 1-200 || true
    fail "grep $*: status $ours, and $theirs from GNU grep" "$(<"$WORK/ours.err")"
  fi
}

# xxh3 PATH...: what `vramctl hash` should print. With no --tag, xxhsum's format varies by version.
xxh3() {
  xxhsum -H3 --tag "$@" 2>/dev/null
}

# xxh3_digest PATH
xxh3_digest() {
  xxh3 "$1" | sed 's/.* = //'
}

agrees_with_xxhsum() {
  prints "$(xxh3 "$@")" vramctl hash "$@"
}
