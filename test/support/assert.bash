# Assertions. Use these and not `! command` or `a && b`, which do not fail a bats test. Inside a
# function that is passed to one of them, only the status of the last command counts.

declare -gA ERROR_TEXT=(
  [E2BIG]='Argument list too long'
  [EACCES]='Permission denied'
  [EBUSY]='Device or resource busy'
  [EEXIST]='File exists'
  [EINVAL]='Invalid argument'
  [EIO]='Input/output error'
  [EISDIR]='Is a directory'
  [ELOOP]='Too many levels of symbolic links'
  [ENAMETOOLONG]='File name too long'
  [ENODATA]='No data available'
  [ENOENT]='No such file or directory'
  [ENOSPC]='No space left on device'
  [ENOTDIR]='Not a directory'
  [ENOTEMPTY]='Directory not empty'
  [ENXIO]='No such device or address'
  [EOPNOTSUPP]='Operation not supported'
  [EPERM]='Operation not permitted'
  [EROFS]='Read-only file system'
)

fail() {
  printf '%s\n' "$@" >&2
  return 1
}

# equal FOUND WANTED
equal() {
  [[ $1 == "$2" ]] || fail "found:  $1" "wanted: $2"
}

# matches TEXT REGEX
matches() {
  [[ $1 =~ $2 ]] || fail "found:  $1" "wanted a match for: $2"
}

# between FOUND LOW HIGH
between() {
  [[ $1 =~ ^-?[0-9]+$ && $1 -ge $2 && $1 -le $3 ]] || fail "found $1, wanted $2 to $3"
}

at_least() {
  between "$1" "$2" $((1 << 62))
}

# prints WANTED COMMAND...: the command succeeds, with that output.
prints() {
  local found
  found=$("${@:2}") || fail "exit status $? from: ${*:2}" || return 1
  equal "$found" "$1"
}

# has FORMAT WANTED PATH: stat(1) prints that, bypassing the kernel's cached attributes.
has() {
  prints "$2" stat --cached=never -c "$1" -- "$3"
}

# holds PATH FORMAT: the file's bytes are exactly what printf makes of FORMAT.
holds() {
  cmp -- "$1" <(printf '%b' "$2")
}

# all_zeros PATH OFFSET LENGTH
all_zeros() {
  cmp -i "$2:0" -n "$3" -- "$1" /dev/zero
}

# lists DIR NAME...: those are all its entries.
lists() {
  prints "$(printf '%s\n' "${@:2}")" ls -A -- "$1"
}

# exits STATUS COMMAND...: leaves both of the command's outputs in $said.
exits() {
  local status=0
  said=$("${@:2}" 2>&1) || status=$?
  ((status == $1)) || fail "exit status $status, not $1, from: ${*:2}" "$said"
}

# refused COMMAND...: it fails, for any reason but a crash or being absent. Sets $said.
refused() {
  local status=0
  said=$("$@" 2>&1) || status=$?
  ((status == 1 || status == 2)) || fail "exit status $status, not 1 or 2, from: $*" "$said"
}

# fails ERRNO COMMAND...: it is refused, with that error's text. Sets $said.
fails() {
  refused "${@:2}" || return 1
  matches "$said" "${ERROR_TEXT[$1]:?unknown error name}"
}

# eventually COMMAND...: tries it for up to 20 seconds. This is for what the kernel tells the daemon
# late, such as the last close.
eventually() {
  local limit=$((SECONDS + 20))
  while ((SECONDS < limit)); do
    if "$@" 2>/dev/null; then
      return 0
    fi
    sleep 0.02
  done
  "$@"
}
