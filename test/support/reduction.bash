# What the tests of --compress and --dedup share.
# shellcheck disable=SC2034 # the constants are for the tests

REDUCTION_MODES=(compress dedup 'compress,dedup')
ALL_MODES=(rw "${REDUCTION_MODES[@]}") # rw changes nothing

# in_modes SIZE CHECK MODE...: runs CHECK on a new volume for each, with $mode set. There is no page
# cache unless $CACHE names a mode, so that the device answers every read.
in_modes() {
  local mode
  for mode in "${@:3}"; do
    echo "mode: $mode"
    mount_sized "$1" -o "$mode,slab_size=1M" --cache "${CACHE:-none}"
    "$2"
    delete_everything
    unmount_volume
  done
}

delete_everything() {
  local key
  find "$MNT" -mindepth 1 -delete
  for key in used logical compress_saved dedup_saved zero_saved unsettled stranded; do
    eventually prints 0 statistic "${key}_bytes"
  done
}

# layout PATH FILTER: runs jq on the file's list of extents.
layout() {
  jq -r ".extents | $2" "$MNT/.vramfs/chunks/$1"
}

# kinds PATH: the kind of each chunk, in order.
kinds() {
  layout "$1" "[.[] | .kind as \$kind | range(0; .length; $CHUNK) | \$kind] | join(\" \")"
}

# all_chunks PATH FIELD: the values that the field takes.
all_chunks() {
  layout "$1" "map(.$2 | tostring) | unique | join(\" \")"
}

zeros() {
  head -c "$1" /dev/zero
}

# overwrite PATH OFFSET: with standard input.
overwrite() {
  dd of="$1" bs=1M seek="$2" oflag=seek_bytes iflag=fullblock conv=notrunc status=none
}

# Eleven chunks: 2 of text, 2 of zeros, 2 random, the first 2 again, 2 that mix the kinds, and a
# short one.
mixed_bytes() {
  genlog 128K
  zeros 128K
  genbytes 128K
  genlog 128K
  genlog 50000 1
  zeros 40000
  genbytes 20000 1
  genlog 30001 2
}
