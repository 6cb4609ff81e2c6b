# For the suites of vramctl web.

# start_web [OPTION...]: sets $ADDRESS and $web_pid. The user's home is $WORK.
start_web() {
  export HOME=$WORK XDG_RUNTIME_DIR=$WORK/run
  mkdir -p "$XDG_RUNTIME_DIR"
  vramctl web "$@" >"$WORK/address" 2>"$WORK/web.log" 3>&- &
  web_pid=$!
  children+=("$web_pid")
  eventually test -s "$WORK/address"
  ADDRESS=$(<"$WORK/address")
  export ADDRESS MNT WORK web_pid
}

# stop_web: it must end by itself, with nothing to report.
stop_web() {
  kill "$web_pid"
  await_children
  holds "$WORK/web.log" ''
}

# scenario FILE NAME: runs that function of a script in this folder.
scenario() {
  (cd "$WORK" && /usr/bin/python3 -B "$BATS_TEST_DIRNAME/$1.py" "$2")
}
