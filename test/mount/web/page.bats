#!/usr/bin/env bats
# The page of vramctl web, in a real browser. page.py has the steps.

load ../../support/helpers
load ../../support/faulty
load ../../support/cuda
load ../mapping/mapping
load ../everyday/everyday
load web

on_page() {
  cd "$WORK" || return
  start_web --no-browser
  scenario page "$1"
  stop_web
}

@test "page: a volume is checked, created, saved and unmounted" {
  on_page create
}

@test "page: a volume in front of a folder starts at every login, until that is turned off" {
  mkdir disk
  use_stand_in
  on_page at_login
}

@test "page: rates, savings, the map and jobs are live, in both themes and in a narrow window" {
  mount_sized 64M --compress
  on_page watch
}

@test "page: it names the programs that have mapped a file" {
  mount_on_card 16M
  genbytes 1M | tee '<b>model' >"$WORK/wanted"
  hold one '<b>model'
  start_web --no-browser
  scenario page mapped
  let_go one "$WORK/wanted"
}

@test "page: files of any name are browsed, downloaded, renamed, uploaded and deleted" {
  mount_volume
  on_page browse
}

@test "page: a folder of 100,000 files" {
  mount_volume
  seq 100000 | xargs touch
  on_page huge_folder
}

@test "page: a full volume loses nothing, and says why" {
  mount_sized 1M
  on_page full_volume
}

@test "page: fetching and evicting on a backed volume" {
  mkdir disk
  genbytes 1M >disk/model
  mount_sized 8M --backing "$WORK/disk"
  on_page backed
}

@test "page: a search highlights its matches as text" {
  mount_volume
  on_page search
}

@test "page: hashing, archiving and extracting, and cancelling" {
  mount_volume
  on_page jobs
}

@test "page: resizing, releasing, saving, and an unmount that warns" {
  mount_sized 64M --spill "$WORK"
  on_page manage
  await_daemon
}

@test "page: the benchmark" {
  mount_sized 8M
  on_page benchmark
}

@test "page: a failing save, and a daemon and a server that end while it is open" {
  mkdir images
  mount_sized 64M --image "$WORK/images/image" --save-every 1s
  cd "$WORK"
  start_web --no-browser
  scenario page failures
  end_daemon 137
}

@test "page: a server that stalls is noticed, and work whose dialog was closed is still reported" {
  mount_sized 8M
  on_page stalled
}

@test "page: no answer is applied to a volume that has changed, or to its successor" {
  mount_sized 8M
  on_page replaced
  await_daemon
}

@test "page: it says so when a mount has no figures (root)" {
  needs_root
  mount_sized 8M
  mkdir folder "$WORK/part"
  cd "$WORK"
  mount --bind mnt/folder part
  umount mnt
  on_page folder_only
  umount part
  await_daemon
}

@test "page: a lost device cannot be missed" {
  use_faulty_daemon
  mount_sized 8M
  genbytes 1M >file
  sync file
  panel slab=-1 order=wipe slept=3600
  on_page lost
  eventually unmount
  wait "$supervisor" || true
  supervisor=
}
