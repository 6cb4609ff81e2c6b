# For the tests that use /.vramfs/jobs, from the mount's root.

JOBS=.vramfs/jobs

# Makes a hole, which costs no memory, so long that no job over it ends while a test waits.
make_endless() {
  truncate -s 1000T endless
}

ENDLESS='{"op": "hash", "paths": "endless"}'

# submit ID JSON
submit() {
  printf '%s\n' "$2" >"$JOBS/pending/$1.json"
}

# status_of ID [FILTER] and result_of ID FILTER: run jq on that file of the job. The second waits
# for the job to end.
status_of() {
  jq -r "${2:-.state}" "$JOBS/$1/status.json"
}

result_of() {
  cat "$JOBS/$1/wait" "$JOBS/$1/result.json" | jq -r "$2"
}

# ends_as ID STATE
ends_as() {
  prints '' cat "$JOBS/$1/wait"
  prints "$2" status_of "$1"
}

# Starts the jobs 1 to 64, and has "extra" refused.
reach_job_limit() {
  local i
  make_endless
  for i in {1..64}; do
    submit "$i" "$ENDLESS"
  done
  fails EBUSY submit extra "$ENDLESS"
}
