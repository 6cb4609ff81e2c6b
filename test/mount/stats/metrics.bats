#!/usr/bin/env bats
# /.vramfs/metrics, and the counts of requests.

# bats file_tags=quick

load ../../support/helpers

unlabelled() {
  sed "s|{mount=\"$MNT\"}||; s|{mount=\"$MNT\",|{|" "$MNT/.vramfs/metrics"
}

# metric NAME: with its labels but the mount, if it has any.
metric() {
  unlabelled | NAME=$1 awk '$1 == ENVIRON["NAME"] { print $2 }'
}

passes_promtool() {
  prints '' promtool check metrics <"$MNT/.vramfs/metrics"
}

@test "metrics: promtool passes them, and they have every number of stats and trace" {
  export POCL_DEVICES='pthread pthread'
  start_daemon "$MNT" 32M --foreground -d 0,1 --cache none
  genbytes 8M >"$WORK/f"
  dd if="$WORK/f" of=f bs=64K conv=fsync status=none
  dd if="$WORK/f" of=g bs=4K count=3 conv=fsync status=none
  passes_promtool
  exits 1 grep -Ev "^#|^\w+\{mount=\"$MNT\"[,}]" .vramfs/metrics

  local numbers key value name
  numbers=$(jq -er 'to_entries[] | select(.value | numbers) | "\(.key) \(.value)"' .vramfs/stats.json)
  while read -r key value; do
    name="vramfs_$key(_total)?"
    if [[ $key =~ ^device_([0-9])_(.*) ]]; then
      name="vramfs_per_device_${BASH_REMATCH[2]}(_total)?\{device=\"${BASH_REMATCH[1]}\"\}"
    fi
    [[ $key != other_requests ]] || value='[0-9]+' # a close may still be on its way
    prints 1 grep -Ecx "$name $value" <(unlabelled)
  done <<<"$numbers"
  prints $((8 * MIB + 12 * KIB)) metric vramfs_logical_bytes
  matches "$(grep '^vramfs_info' .vramfs/metrics)" ',state="ok",compress="off",.*\} 1$'

  name=vramfs_path_size_bytes
  prints 3 metric $name'_bucket{path="write_direct",le="16384"}'
  prints 131 metric $name'_bucket{path="write_direct",le="65536"}'
  prints 131 metric $name'_count{path="write_direct"}'
  prints $((8 * MIB + 12 * KIB)) metric $name'_sum{path="write_direct"}'
  prints "$(jq length .vramfs/trace.json)" grep -c "^${name}_count" .vramfs/metrics
  value=$(metric 'vramfs_path_latency_seconds{path="write_direct",percentile="99"}')
  prints "$(traced write_direct p99_us)" echo $(((10#${value/./} + 999) / 1000))
}

@test "metrics: a path in a label stays text" {
  MNT=$WORK/$'m"}\\'
  mkdir "$MNT"
  mount_sized 8M --image "$WORK/"$'a"} 1\nb\\\xffé.tar'
  passes_promtool
  prints 1 grep -cxF "vramfs_devices{mount=\"$WORK/"'m\"}\\"} 1' .vramfs/metrics
  prints 1 grep -cF "image=\"$WORK/"'a\"} 1\nb\\�é.tar",' .vramfs/metrics
}

@test "metrics: requests are counted by kind, but not those for control files" {
  mount_sized 8M --cache none
  prints 100 growth write_requests dd if=/dev/zero of=f bs=4K count=100 status=none
  prints 7 growth read_requests dd if=f bs=4K count=7 status=none
  at_least "$(growth other_requests mkdir d{1..20})" 20
  # The kernel may ask for the root's attributes again.
  between "$(growth other_requests cat .vramfs/stats{,,,,,,,,,}{,,,,})" 0 5
  prints 0 growth read_requests cat .vramfs/metrics
}
