# What the suites of GPU mappings share. Load it after helpers and cuda.
# shellcheck disable=SC2154 # helpers.bash sets these

export MOCK_CUDA_MIB=256 MOCK_CUDA_DIRTY=1
declare -gA HOLDERS=()
AS=() # a prefix for the commands of `copies` and `hold`, such as setpriv

# mount_on_card SIZE [OPTION...]: with the mock, on a card of 256 MiB that refuses to hold more. Its
# arenas have 32 MiB, and the pieces of an export 16 MiB.
mount_on_card() {
  install -d -m 777 "$WORK/out"
  MOCK_CUDA_CARD=1 mount_importing "$@"
}

# maps_as WANTED PATH [OPTION OF GPUMAP...]: the file is shared, and has the bytes of the file WANTED.
maps_as() {
  prints shared gpumap "${@:3}" -o "$WORK/mapped" "$2"
  cmp "$WORK/mapped" "$1"
}

# copies REGEX PATH [OPTION OF GPUMAP...]: a private copy is made for that reason, and is right.
copies() {
  exits 0 "${AS[@]}" gpumap "${@:3}" -o "$WORK/out/mapped" "$2"
  matches "$said" "^copied: .*$1"
  cmp "$WORK/out/mapped" "$2"
  rm "$WORK/out/mapped"
}

# hold NAME PATH [OPTION OF GPUMAP...]: a program maps the file, and goes on running.
hold() {
  rm -f "$WORK/$1.said"
  "${AS[@]}" gpumap -h "${@:3}" -o "$WORK/out/$1" "$2" >"$WORK/$1.said" 3>&- &
  HOLDERS[$1]=$!
  children+=($!)
  eventually grep -q . "$WORK/$1.said"
  holds "$WORK/$1.said" 'shared\n'
}

# let_go NAME WANTED: that program sees the bytes of the file WANTED, unmaps them and ends.
let_go() {
  kill "${HOLDERS[$1]}"
  wait "${HOLDERS[$1]}"
  cmp "$WORK/out/$1" "$2"
}

is_clean() {
  prints 'the volume is clean' vramctl fsck "$MNT"
}

df_used() {
  df --output=used -B1 "$MNT" | tr -dc 0-9
}
