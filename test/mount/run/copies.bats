#!/usr/bin/env bats
# Copies to the GPU under `vramctl run`, by the cases in runcheck/. With no GPU, CUDA is a mock.

load ../../support/helpers
load ../../support/cuda
load run

# bats test_tags=quick
@test "copies: each function stays on the GPU, however the program finds it" {
  mount_for_runs
  passes functions unmapped
  matches "$said" '^vramctl run: runcheck \(pid [0-9]+\): 56M stayed on the GPU, 56M came from the host'
}

@test "copies: any offset and size, in every cache mode" {
  for cache in auto none full; do
    mount_for_runs --cache "$cache"
    passes offsets
    passes rewritten
    [[ $cache != auto ]] || passes large
    unmount_volume
  done
}

@test "copies: the files of a backed volume stay on the GPU too" {
  mkdir folder
  mount_for_runs --backing "$WORK/folder"
  passes offsets
  passes rewritten
}

@test "copies: a pinned source, other targets and bad calls are left to the driver" {
  mount_for_runs
  passes pinned pinned
  same_result other-targets
  matches "$said" "5M: ${CAUSES[target]}"$'\n[^\n]*1M: cannot use the stream[^\n]*$'
  cd "$WORK"
  passes unreachable unmapped
}

# bats test_tags=quick
@test "copies: stream order holds, and a stream that waits for the program is no deadlock" {
  mount_for_runs
  passes target-order
  same_result source-order
  matches "$said" "${CAUSES[changed]}|${CAUSES[busy]}"
  passes blocked busy
  passes beside-blocked
}

@test "copies: a graph gets the program's own copy, and another thread's capture survives" {
  mount_for_runs
  passes graph graph
  passes beside-graph
}

# bats test_tags=quick
@test "copies: stores to private and shared mappings are seen" {
  mount_for_runs
  passes private changed
  under_run --old-kernel private
  passes shared
  passes shared-by-other
}

@test "copies: mappings that are cut, moved, replaced or protected" {
  mount_for_runs
  passes remapped
  for name in unmapped-parts fixed protected; do
    passes "$name" unmapped
  done
  same_result raw-system-call
  for name in remapped unmapped-parts fixed protected raw-system-call; do
    under_run --old-kernel "$name"
  done
}

@test "copies: files that are truncated, renamed, replaced or deleted" {
  mount_for_runs
  passes truncated short
  ulimit -c 0
  exits 135 runcheck past-the-end
  exits 135 vramctl run runcheck past-the-end
  passes renamed
  under_run --old-kernel renamed
  passes replaced gone
  passes deleted gone
}

@test "copies: a fork, reused descriptors and record locks" {
  mount_for_runs
  passes fork
  matches "$said" $'^[^\n]*: 1M stayed[^\n]*\n[^\n]*: 3M stayed[^\n]*$'
  passes descriptors
  passes locks
  same_result few-descriptors
}

@test "copies: many threads map, copy and unmap at once" {
  mount_for_runs
  same_result threads
}

@test "copies: the staging buffer never costs the program an allocation" {
  mount_for_runs
  export MOCK_CUDA_MIB=512
  passes no-room unmapped room
  passes allocations
  under_run allocations-while-copying
  under_run free-memory
}

@test "copies: requests to read ahead are ignored only on a volume" {
  mount_for_runs
  runcheck advice-followed
  under_run advice-ignored
  same_result advice-snapshot
  cd "$WORK"
  under_run advice-followed
}

@test "copies: stats and metrics count both ways, and round for other users (root)" {
  needs_root
  mount_for_runs
  prints '' vramctl run runcheck truncated
  on_device=$((9 * MIB + 5))
  from_host=$((MIB + $(getconf PAGESIZE) + 9))
  prints "$on_device" statistic run_bytes_on_device
  prints "$from_host" statistic run_bytes_from_host
  grep -qx "vramfs_run_bytes_on_device_total{.*} $on_device" .vramfs/metrics
  grep -qx "vramfs_run_bytes_from_host_total{.*} $from_host" .vramfs/metrics
  prints "$((9 * MIB))"$'\n'"$MIB" \
    as_user "$ALICE" jq '.run_bytes_on_device, .run_bytes_from_host' .vramfs/stats.json
}
