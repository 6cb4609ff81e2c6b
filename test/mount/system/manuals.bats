#!/usr/bin/env bats
# Holds each --help against its manual page, in both directions.

# bats file_tags=quick

load ../../support/helpers

# part PAGE REGEX: prints the lines under each heading that matches.
part() {
  awk -v wanted="$2" '/^#+ / { inside = $0 ~ wanted; next } inside' "$SOURCE_ROOT/packaging/man/$1.scd"
}

# Prints the bold words of each term: a line that starts in bold and is followed by an indented one.
entries() {
  awk '/^\t/ && last ~ /^\*/ { print last } { last = $0 }' | grep -oP '\*\K[-\w]+(?=\*)' | sort -u
}

# The options in the usage lines and the left column of a --help.
options() {
  sed -E 's/^ {1,7}//; s/  .*//' | grep -E '^(-|vramfs -)' | grep -oP '(^|[ [])\K--?\w[-\w]*' |
    sort -u
}

mount_options() {
  sed -E '1,/^  -o /d; /^ {7}/d; s/^ +//; s/  .*| and their .*//; s/=[A-Z]+//g' |
    tr -s ', ' '\n' | sort -u
}

# agree WHAT HELP MANUAL
agree() {
  [[ $2 ]] || fail "found nothing in the help of $1" || return 1
  diff -u --label "$1: --help" --label "$1: packaging/man" <(echo "$2") <(echo "$3")
}

@test "manuals: vramfs(1) has the options of --help, and no others" {
  agree options "$(vramfs --help | options)" "$(part vramfs.1 '^# OPTIONS' | entries)"
  agree -o "$(vramfs --help | mount_options)" "$(part vramfs.1 '^# MOUNT OPTIONS' | entries)"
}

@test "manuals: vramctl(1) has the commands of --help with their options, and no others" {
  local synopses command
  synopses=$(vramctl --help | grep -oP '^  \K\w.*' | sort)
  agree commands "$synopses" "$(sed -n 's/^## //p' "$SOURCE_ROOT/packaging/man/vramctl.1.scd" | sort)"
  while read -r command _; do
    agree "$command" "$(vramctl "$command" --help | options)" \
      "$(part vramctl.1 "^(# OPTIONS|## $command )" | entries)"
  done <<<"$synopses"
}

@test "manuals: mount.vramfs(8) has the options of --help, and no others" {
  agree options "$( (exec -a mount.vramfs vramfs --help) | options)" \
    "$(part mount.vramfs.8 '^# OPTIONS' | entries)"
}

@test "manuals: the pages name no long option that does not exist, even in passing" {
  local known named
  known=$(
    vramfs --help
    vramctl --help
    vramctl --help | grep -oP '^  \K\w+' | xargs -I {} vramctl {} --help
  )
  named=$(grep -hoP -- '--\w[-\w]*' "$SOURCE_ROOT"/packaging/man/*.[18].scd | sort -u)
  prints '' comm -13 <(grep -oP -- '--\w[-\w]*' <<<"$known" | sort -u) <(echo "$named")
}

@test "manuals: libvramfs(3) has the functions and constants of the header, and no others" {
  agree header "$(grep -oP '\b(vramfs_\w+(?=\()|VRAMFS_\w+(?= =))' \
    "$SOURCE_ROOT/include/vramfs/vramfs.h" | sort -u)" \
    "$(tr -d '\134' <"$SOURCE_ROOT/packaging/man/libvramfs.3.scd" |
      grep -oP '\*\K(vramfs_\w+(?=\*\()|VRAMFS_\w+)' | sort -u)"
}
