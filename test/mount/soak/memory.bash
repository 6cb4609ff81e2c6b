# The daemon's resident memory over time. Load it after helpers.
# shellcheck disable=SC2154 # helpers.bash sets these

# metered COMMAND...: starts the daemon that is to be sampled.
metered() {
  build_library "$BATS_TEST_DIRNAME/heap-meter.c" "$WORK/meter.so" -pthread
  : >"$WORK/heap"
  LD_PRELOAD=$WORK/meter.so HEAP_FILE=$WORK/heap ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "$@"
}

# sample_memory STOP SAMPLES: until the file STOP exists, writes lines of "SECONDS RESIDENT OWN", in
# KiB. OWN leaves out libraries, clients' memory, and the volume itself where that is host RAM. Under
# a sanitizer it is the live heap, since most resident pages are then the sanitizer's shadow memory.
sample_memory() {
  local pid start=$SECONDS
  pid=$(statistic pid)
  until [[ -e $1 ]]; do
    awk -v time=$((SECONDS - start)) '
      { value[$1] = $2 }
      END {
        volume = value["device_type"] == "cpu" ? value["reserved_bytes"] / 1024 : 0
        own = "Heap:" in value ? value["Heap:"] : value["RssAnon:"]
        printf "%d %d %d\n", time, value["VmRSS:"], own - volume
      }' "$MNT/.vramfs/stats" "/proc/$pid/status" "$WORK/heap"
    sleep 0.5
  done >"$2"
}

# median SAMPLES COLUMN FROM TO: of the samples between those percentages of the run.
median() {
  awk -v column="$2" -v from="$3" -v to="$4" -v all="$(wc -l <"$1")" \
    'NR * 100 > from * all && (NR - 1) * 100 < to * all { print $column }' "$1" |
    sort -n | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'
}

# report_memory SAMPLES: a line for each tenth of the run.
report_memory() {
  local from
  printf '%8s %14s %14s\n' second 'resident MiB' 'own MiB'
  for from in {0..90..10}; do
    printf '%8d %14d %14d\n' "$(median "$1" 1 "$from" $((from + 10)))" \
      $(($(median "$1" 2 "$from" $((from + 10))) / KIB)) \
      $(($(median "$1" 3 "$from" $((from + 10))) / KIB))
  done
}

# memory_is_flat SAMPLES: the first third is for compiling kernels and touching buffers.
memory_is_flat() {
  local middle last
  middle=$(($(median "$1" 3 33 66) / KIB))
  last=$(($(median "$1" 3 66 100) / KIB))
  ((last <= middle + 16)) || fail "the daemon's own memory grew from $middle to $last MiB"
}
