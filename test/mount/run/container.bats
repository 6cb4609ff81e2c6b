#!/usr/bin/env bats
# Containers that have one folder of a volume, and their own network, mount, PID and user namespaces.

load ../../support/helpers
load ../../support/cuda
load run

mount_with_folder() {
  needs_root
  mount_for_runs
  mkdir -m 777 folder "$WORK/bound"
  cd folder || return 1
}

# contained UID COMMAND...: runs it in the folder, as a user who is root only in the container.
contained() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --propagation private \
    sh -c 'mount --bind "$1/folder" "$2" && cd "$2" && umount -l "$1" && shift 2 && exec "$@"' \
    sh "$MNT" "$WORK/bound" setpriv --reuid="$1" --regid="$1" --clear-groups \
    unshare --user --map-root-user --net --mount --pid --fork --mount-proc "${@:2}"
}

# bats test_tags=quick
@test "container: the library, vramctl run, grep and hash all take their fast paths (root)" {
  mount_with_folder
  genlog 200K >log
  for user in 0 "$ALICE"; do
    for kind in host cuda own-host own-cuda; do
      prints 'copied ' contained "$user" sharecheck copy "$kind" direct log <<<"$kind-$user"
      cmp log "$kind-$user"
    done
    prints $((4 * MIB)) growth run_bytes_on_device contained "$user" vramctl run runcheck one
    prints "$(grep -c timeout log)" contained "$user" vramctl grep -c timeout log
    prints "$(xxh3 log)" contained "$user" vramctl hash log
  done
  contained "$ALICE" sharecheck threads host direct threads
}

@test "container: a network or a user namespace alone is no obstacle either (root)" {
  mount_with_folder
  genbytes 100K >f
  unshare --net sharecheck copy host direct f <<<first
  as_user "$ALICE" unshare --user --map-current-user sharecheck copy host direct f <<<second
  cmp f first
  cmp f second
}

@test "container: rights come from the descriptor alone (root)" {
  mount_with_folder
  (umask 077 && genbytes 1M >private)
  for kind in host cuda own-host own-cuda; do
    contained "$ALICE" sharecheck refusals "$kind" direct "$kind"
  done
  fails EACCES contained "$ALICE" sharecheck read host direct private
  fails EACCES contained "$ALICE" vramctl hash private
  contained "$ALICE" sharecheck read cuda direct - <private

  # The preloaded library has only the mapping, and must open the file again.
  install -m 644 -o "$ALICE" -g "$ALICE" private own
  exits 0 contained "$ALICE" sh -c 'vramctl run --report runcheck inherited <own'
  matches "$said" '1M stayed on the GPU'
  exits 0 contained "$ALICE" sh -c 'exec <own && chmod 0 own &&
    setpriv --bounding-set=-all vramctl run --report runcheck inherited'
  gave_causes gone
}
