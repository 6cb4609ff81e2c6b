#!/usr/bin/env bats
# vramctl top: printed, as JSON, and in a tmux server of the test's own.

load ../../support/helpers
load ../../support/image
load ../../support/jobdir

ODD_ID=$'\e[31mred\xff\xe2\x80\xae'
ODD_ID_SHOWN='\x1b[31mred\xff\xe2\x80\xae'

terminal() {
  tmux -N -u -S "$WORK/tmux" "$@"
}

# Starts a shell with job control in tmux, outside the mount. The server ends with the test's other
# children. The limit on CPU time ends a program that a failed test leaves spinning; see has_quit.
open_terminal() {
  cd "$WORK" || return 1
  spawn tmux -D -f /dev/null -S "$WORK/tmux"
  eventually terminal new-session -d -x 80 -y 24 prlimit --cpu=30 \
    env -u NO_COLOR LC_ALL=C.UTF-8 HISTFILE= 'PS1=$ ' bash --norc --noediting
}

enter() {
  terminal send-keys -l "$1"
  terminal send-keys Enter
}

# shows REGEX [OPTION]: some line on the screen matches.
shows() {
  local screen
  screen=$(terminal capture-pane -p "${@:2}")
  LC_ALL=C.UTF-8 grep -Eq -- "$1" <<<"$screen" || fail "no match for $1 in:" "$screen"
}

pane() {
  terminal display-message -p "$1"
}

# Waits until the shell is back. If the terminal closed while LeakSanitizer was still checking the
# exiting program, that program would spin for ever.
has_quit() {
  eventually prints '0 bash' pane '#{alternate_on} #{pane_current_command}'
}

is_restored() {
  eventually prints '0 1' pane '#{alternate_on} #{cursor_flag}'
  eventually prints "$1" stty -g -F "$(pane '#{pane_tty}')"
}

is_watching() {
  eventually prints 1 pane '#{alternate_on}'
  eventually shows '^Jobs '
}

keep_writing() {
  while [[ ! -e $WORK/enough ]]; do
    dd if=/dev/zero of="$MNT/busy" bs=64K count=4 conv=notrunc,fsync status=none
    sleep 0.05
  done
}

# bats test_tags=quick
@test "top: one frame when not on a terminal; the map and others' jobs are private (root)" {
  needs_root
  mount_sized 30M
  genbytes 15M >half
  make_endless
  submit "$ODD_ID" "$ENDLESS"
  spawn as_user "$ALICE" vramctl top "$MNT" >"$WORK/theirs"
  spawn as_user "$ALICE" vramctl top --json "$MNT" >"$WORK/theirs.json"
  LC_ALL=C.UTF-8 vramctl top half >"$WORK/frame"
  await_children
  prints "vramfs $MNT" head -n 1 "$WORK/frame"
  prints 1 grep -Ecx 'Space +#{18}-{18}  50%  15M of 30M' "$WORK/frame"
  # Of 480 cells, which cover the 32M that a fixed volume holds in reserve too.
  between "$(($(grep -Ex '[R.]{80}' "$WORK/frame" | tr -cd R | wc -c)))" 116 117
  prints 1 grep -Ec '^hash +[-#]+ +0%  1000T [0-9]+s uid 0 ' "$WORK/frame"
  prints 1 grep -cF "$ODD_ID_SHOWN" "$WORK/frame"
  exits 1 grep '[^[:print:]]' "$WORK/frame"

  prints 1 grep -c '^The map is for root' "$WORK/theirs"
  prints 'Jobs      0 running' tail -n 1 "$WORK/theirs"
  prints '[null,[],15728640]' jq -c '[.devices[0].map, .jobs, .used_bytes]' "$WORK/theirs.json"
}

@test "top: --json has each device's map and link, which is measured once and only when asked" {
  export POCL_DEVICES='pthread pthread'
  start_daemon "$MNT" 64M --foreground -d 0,1 --compress --elastic
  between "$(statistic bytes_from_device)" 0 "$MIB"
  genbytes 4M >raw
  genlog 8M >compressed
  genbytes 1000 >small
  sync raw compressed small
  eventually prints 0 statistic unsettled_bytes
  vramctl top --json . >"$WORK/first"
  prints true jq '[.devices[] | .to_device.limit, .from_device.limit] | length == 4 and min > 0' \
    "$WORK/first"
  prints true jq '[.devices[].map[]] | transpose | map(add)
    | .[1] == 64 and .[2] == 1 and .[3] > 0 and .[3] < 128' "$WORK/first"
  prints true jq 'all(.devices[]; (.map | flatten | add // 0) * 65536 == .map_bytes)' "$WORK/first"
  prints "$(statistic compress_saved_bytes)" jq .compress_saved_bytes "$WORK/first"
  prints 0 jq '.writes_per_second + ([.devices[].to_device.bytes_per_second] | add)' "$WORK/first"
  prints 0 growth bytes_from_device vramctl top .
  genbytes 4M | cmp - raw
  genlog 8M | cmp - compressed
}

@test "top: rates follow the traffic" {
  mount_sized 8M --cache none
  spawn keep_writing
  # Every write has 64 KiB, so the two rates can be held against each other whatever the speed.
  eventually prints true eval 'vramctl top --json . | jq ".writes_per_second > 8 and
    .reads_per_second == 0 and .devices[0].from_device.bytes_per_second == 0 and
    (.devices[0].to_device.bytes_per_second / 65536 / .writes_per_second | . > 0.7 and . < 1.4)"'
  touch "$WORK/enough"
  await_children
}

@test "top: wrong arguments and a full disk are reported" {
  mount_sized 8M
  exits 2 vramctl top one two
  exits 1 vramctl top "$WORK"
  matches "$said" 'not on a vramfs mount'
  exits 1 eval 'vramctl top . >/dev/full'
  matches "$said" 'write error'
}

@test "top: in a terminal it follows the volume and the window, in colour unless NO_COLOR" {
  mount_sized 30M
  open_terminal
  enter "COLUMNS=80 LINES=24 vramctl top $MNT"
  eventually shows '^·{80}$'
  genbytes 15M >"$MNT/half"
  eventually shows ' 50%  15M of 30M$'
  shows $'\e\\[34m(\e\\[[0-9]+m)*█' -e
  terminal resize-window -x 120 -y 30
  eventually shows '^[█▓▒░·]{120}$'
  terminal resize-window -x 1 -y 1
  sleep 0.2 # nothing can be seen of this size
  terminal resize-window -x 2 -y 2
  eventually shows '^vr$'
  terminal resize-window -x 30 -y 3
  eventually shows '^Space +50%  15M of 30M$'
  terminal resize-window -x 100 -y 24
  is_watching
  terminal send-keys q
  has_quit

  cd "$MNT"
  make_endless
  submit "$ODD_ID" "$ENDLESS"
  enter "NO_COLOR=1 vramctl top $MNT"
  eventually shows '^R{100}$'
  shows '^hash .* uid [0-9]+ \\x1b\[31mred'
  exits 1 shows $'\e\\[([0-9]+;)*[34][0-8]' -e
  terminal send-keys q
  has_quit
}

@test "top: q, Ctrl-C, Ctrl-Z and an unmount all restore the terminal" {
  mount_sized 8M
  open_terminal
  local modes
  eventually shows '^\$'
  modes=$(stty -g -F "$(pane '#{pane_tty}')")
  enter "vramctl top $MNT"
  is_watching
  terminal send-keys C-z
  is_restored "$modes"
  eventually shows Stopped
  enter 'fg; echo "quit $?"'
  is_watching
  terminal send-keys q
  is_restored "$modes"
  eventually shows '^quit 0$'

  enter "vramctl top $MNT"
  is_watching
  terminal send-keys C-c
  is_restored "$modes"
  enter 'echo "interrupted $?"'
  eventually shows 'interrupted 130$'

  enter "vramctl top $MNT; echo \"gone \$?\""
  is_watching
  unmount_volume
  is_restored "$modes"
  eventually shows '^gone 1$'
  shows "^top: $MNT: the volume was unmounted" -J
}

@test "top: a dumb terminal gets one frame, and with no keyboard it still follows the window" {
  mount_sized 30M
  open_terminal
  enter "TERM=dumb vramctl top $MNT; echo \"printed \$?\""
  eventually shows '^printed 0$'
  shows '^Jobs '
  enter "LC_ALL=C vramctl top $MNT </dev/null"
  is_watching
  terminal resize-window -x 96 -y 24
  eventually shows '^\.{96}$'
  terminal send-keys C-c
  has_quit
}

@test "top: a daemon that does not answer is reported, and q still quits (root)" {
  needs_root
  mount_sized 8M
  local daemon status=0
  daemon=$(statistic pid)
  open_terminal
  enter "vramctl top $MNT"
  is_watching
  kill -STOP "$daemon"
  eventually shows 'NO ANSWER FOR [0-9]+ s' || status=1
  spawn python3 "$BATS_TEST_DIRNAME/hold_requests.py" "$daemon" "$WORK/held"
  eventually test -e "$WORK/held" || status=1
  terminal send-keys q
  has_quit || status=1
  rm -f "$WORK/held"
  wait "${children[-1]}" || status=1
  kill -CONT "$daemon"
  equal "$status" 0
}

@test "top: it and the metrics show a failed save, until one works (root)" {
  use_small_disk
  mount_image 8M
  fill_disk
  fails ENOSPC vramctl save .
  spawn vramctl top --json . >"$WORK/json"
  exits 0 vramctl top .
  matches "$said" 'vramfs SAVE FAILED .*Image +not saved yet; failed: No space left on device'
  await_children
  prints '0 No space left on device' jq -j '.image_saved_at, " ", .image_error' "$WORK/json"
  prints 1 grep -cx 'vramfs_image_save_failed{.*} 1' .vramfs/metrics

  rm "$WORK/disk/filler"
  vramctl save .
  exits 0 vramctl top .
  matches "$said" "^vramfs /.*Image +saved $(date -r "$(image)" '+%F %T')"$'\n'
  prints 1 grep -cx 'vramfs_image_save_failed{.*} 0' .vramfs/metrics
}
