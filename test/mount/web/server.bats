#!/usr/bin/env bats
# The server behind vramctl web: whom it answers, and what it keeps from them.

load ../../support/helpers
load web

on_server() {
  mount_sized 4M
  start_web --no-browser
  scenario odd_requests "$1"
  stop_web
}

# bats test_tags=quick
@test "web: every request needs the secret, a loopback host and the page's own origin" {
  on_server senders
}

@test "web: no path leads out of a volume" {
  on_server paths
}

@test "web: downloads are never rendered, sizes are limited, and a broken upload changes nothing" {
  on_server transfers
}

@test "web: an ordinary user makes, fills, manages and removes volumes (root)" {
  needs_root
  user=$(id -u nobody) # fusermount3 wants a user with a name
  install -d -o "$user" "$MNT" home
  export HOME=$WORK/home POCL_CACHE_DIR=$WORK/home MNT WORK DEVICE user BATS_TEST_DIRNAME
  export -f scenario
  timeout -s KILL "$DEADLINE" "${with_private_dev[@]}" 666 bash -eu 3>&- <<'SCRIPT'
    mkfifo address
    setpriv --reuid="$user" --regid="$user" --clear-groups vramctl web --no-browser >address &
    trap "kill $!" EXIT
    read -r ADDRESS <address
    export ADDRESS
    scenario odd_requests as_owner
SCRIPT
}

# start_with_browser: sets `file` to what the browser is asked to open.
start_with_browser() {
  mkdir stand-ins
  printf '#!/bin/sh\nprintf %%s "$*" >%s/opened\n' "$WORK" >stand-ins/xdg-open
  chmod +x stand-ins/xdg-open
  PATH=$WORK/stand-ins:$PATH start_web
  eventually test -s opened
  file=$(<opened)
}

@test "web: it listens on loopback alone, and the browser gets the secret from a private file" {
  start_with_browser
  matches "$ADDRESS" '^http://127.0.0.1:[0-9]+/[0-9a-f]{32}/$'
  prints "$XDG_RUNTIME_DIR" dirname "$file"
  has %a 600 "$file"
  grep -qF "url=$ADDRESS" "$file"
  IFS=:/ read -r _ _ _ _ port secret <<<"$ADDRESS"
  matches "$(ss -Hltn "sport = $port")" "^LISTEN +0 +[0-9]+ +127.0.0.1:$port +0.0.0.0:\\* *$"
  [[ $file$(tr '\0' ' ' <"/proc/$web_pid/cmdline") != *"${secret%/}"* ]]
  exits 1 vramctl web --no-browser --port "$port"
  matches "$said" "cannot listen on port $port"
  stop_web
  test ! -e "$file"
}

@test "web: with Snap that file is visible in the home folder, until the page has opened" {
  mkdir snap
  start_with_browser
  matches "$file" "^$HOME/vramfs-[[:alnum:]]+\\.html$"
  has %a 600 "$file"
  export no_proxy='*'
  get='import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'
  exits 1 python3 -c "$get" "${ADDRESS%/*/}/"
  matches "$said" 'Error 403'
  test -e "$file"
  python3 -c "$get" "$ADDRESS"
  test ! -e "$file"
  stop_web
}

@test "web: the launcher's server prints no secret, and ends when no page is open" {
  prints '' vramctl web --quiet --no-browser --exit-after 100ms
  sed 's|@BINDIR@|/usr/bin|' "$SOURCE_ROOT/packaging/vramfs.desktop.in" >vramfs.desktop
  prints '' desktop-file-validate vramfs.desktop
  exits 2 vramctl web --port 70000
  [[ $(ldd "$SUITE"/bin/{vramctl,vramfs}) != *microhttpd* ]]
}
