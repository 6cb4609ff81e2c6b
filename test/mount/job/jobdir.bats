#!/usr/bin/env bats
# Background jobs under /.vramfs/jobs, `vramctl jobs` and the progress bar.

load ../../support/helpers
load ../../support/jobdir

# bats test_tags=quick
@test "jobdir: a search and a hash, from request to rmdir" {
  mount_volume
  mkdir -p logs/old
  genlog 1M 1 >logs/old/app.log
  lists "$JOBS" pending
  submit a '{"op":"search","pattern":"status=200","paths":["/logs"]}'
  lists "$JOBS" a pending
  lists "$JOBS/a" cancel result.json status.json wait
  ends_as a 'done'
  size=$(stat -c %s logs/old/app.log)
  prints "a $size $size 0" status_of a '"\(.id) \(.done_bytes) \(.total_bytes) \(.exit_status)"'
  prints /logs/old/app.log result_of a '.files[].name'
  cmp <(result_of a '.files[].lines[].text') <(grep status=200 logs/old/app.log)

  cp "$JOBS/a/result.json" "$WORK/result"
  has %s "$(stat -c %s "$WORK/result")" "$JOBS/a/result.json"
  cmp <(dd if="$JOBS/a/result.json" bs=1000 skip=77 status=none) <(tail -c +77001 "$WORK/result")
  fails EEXIST submit a '{"op":"hash","paths":["logs"]}'
  cmp "$JOBS/a/result.json" "$WORK/result"

  rmdir "$JOBS/a"
  fails ENOENT cat "$JOBS/a/status.json"
  echo '{"op":"hash","algorithm":"xxh3","paths":"logs"}' >"$WORK/a.json"
  cp "$WORK/a.json" "$JOBS/pending"
  prints "$(xxh3 logs/old/app.log)" result_of a '.files[] | "XXH3 (\(.name)) = \(.digest)"'
  refused rmdir "$JOBS/pending"
  refused mkdir "$JOBS/new"
  refused put x "$JOBS/a/status.json"
  for name in a.txt .json pending.json ...json; do
    fails EINVAL put x "$JOBS/pending/$name"
  done
  put '{"op":"hash","paths":"logs"}' "$JOBS/pending/LOUD.JSON"
  eventually prints 'done' jq -r .state "$JOBS/LOUD/status.json"
}

@test "jobdir: long options are keys, and only errors make a job fail" {
  mount_volume
  printf 'one\ntwo\n-three\n' >-f
  submit keys '{"op":"search", "patterns":["-t","one"], "paths":["-f"], "invert_match":true,
    "fixed-strings":true, "count":false, "text":null}'
  prints two result_of keys '.files[].lines[].text'
  submit none '{"op":"search","pattern":"absent","paths":["/"]}'
  ends_as none 'done'
  prints 1 status_of none .exit_status
  submit missing '{"op":"hash","paths":["missing","-f"]}'
  ends_as missing failed
  prints 'missing: No such file or directory' status_of missing .error
  prints 15 result_of missing '.files[1].size'
  vramctl hash ./-f >list
  submit listed '{"op":"hash","check":true,"paths":"list"}'
  ends_as listed 'done'
  echo more >>-f
  submit changed '{"op":"hash","check":true,"paths":"list"}'
  ends_as changed failed
  submit repeat '{"op":"search","pattern":"\\(e\\)\\1","paths":"-f"}'
  prints -three result_of repeat '.files[].lines[].text'
  submit flat '{"op":"hash","paths":["/"],"recursive":false}'
  prints 'Is a directory' result_of flat '.files[].error'
}

@test "jobdir: a request may come in pieces, with a byte order mark and CRLF" {
  mount_volume
  printf '}"é\n' >f
  request=$'\xef\xbb\xbf{\r\n"op": "search",\r\n"pattern": "}\\"\xc3\xa9", "paths": ["f"]\r\n}'
  exec {fd}>"$JOBS/pending/bytes.json"
  for ((i = 0; i < ${#request}; i++)); do
    [[ ! -e $JOBS/bytes ]]
    printf '%s' "${request:i:1}" >&"$fd"
  done
  prints 1 result_of bytes '.files[].count'
  printf '\r\n' >&"$fd"
  fails EEXIST eval "echo more >&$fd"

  put '{"op": "hash", ' "$JOBS/pending/halves.json"
  eventually prints failed status_of halves
  matches "$(status_of halves .error)" 'ends before'
  append '"paths": ["f"]}' "$JOBS/pending/halves.json"
  ends_as halves 'done'
}

@test "jobdir: a bad request fails the write, says why, and leaves its ID free" {
  mount_volume
  echo text >f
  while IFS='|' read -r request reason; do
    fails EINVAL submit bad "$request"
    ends_as bad failed
    matches "$(status_of bad .error)" "$reason"
    matches "$(result_of bad .error)" "$reason"
  done <<'CASES'
hash f|one JSON object
{not json|bad JSON in line 1
{"op":"hash","paths":["f"],}|bad JSON
{"op":"hash","paths":["f"]} {}|bad JSON
{"op":"hash","op":"hash","paths":["f"]}|duplicate
{"op":[[[[[[[[[[[[|nested
{}|"op" must name
{"op":"fsck","paths":["/"]}|unknown operation 'fsck'; choose from: search hash
{"op":"hash","paths":["f"],"colour":true}|unknown key "colour"
{"op":"hash","paths":["f"],"help":true}|unknown key "help"
{"op":"hash","paths":["f"],"algorithm":"md4"}|unknown algorithm 'md4'
{"op":"hash","paths":["f"],"algorithm":true}|takes a string
{"op":"hash","paths":[]}|is empty
{"op":"hash","paths":[1]}|list of strings
{"op":"hash","paths":["f\u0000"]}|u0000
{"op":"search","paths":["text","f"]}|no "pattern"
{"op":"search","pattern":"a","paths":["f"],"count":"yes"}|true or false
CASES
  { printf '{"op":"' && head -c 9M /dev/zero | tr '\0' x; } >"$WORK/large"
  fails E2BIG cp "$WORK/large" "$JOBS/pending/bad.json"
  matches "$(status_of bad .error)" 'limit of 8 MiB'
  submit bad '{"op":"hash","paths":["f"]}'
  ends_as bad 'done'

  for i in {1..20}; do
    refused submit "bad$i" '{}'
  done
  lists "$JOBS" bad bad{10..20} bad{5..9} pending
}

has_progress() {
  at_least "$(status_of "$1" .done_bytes)" 1
}

# bats test_tags=quick
@test "jobdir: progress, wait and cancel" {
  mount_volume
  make_endless
  submit long "$ENDLESS"
  eventually has_progress long
  prints running status_of long
  for _ in {1..20}; do # more than there are workers
    spawn cat "$JOBS/long/wait"
  done
  exits 124 timeout 0.2 cat "$JOBS/long/wait"
  exits 124 timeout 0.2 cat "$JOBS/long/result.json"
  echo >"$JOBS/long/cancel"
  await_children
  prints cancelled status_of long
  prints 'the job was cancelled' result_of long .error

  submit removed "$ENDLESS"
  rmdir "$JOBS/removed"
  eventually prints long listed .id
  submit left "$ENDLESS" # unmounting ends it
}

# listed FILTER: runs jq on each job that `vramctl jobs` lists.
listed() {
  vramctl jobs --json . | jq -r ".jobs[] | $1"
}

@test "jobdir: vramctl jobs lists the jobs of every source" {
  mount_volume
  make_endless
  echo text >f
  prints '' listed .
  submit kept '{"op":"search","pattern":"text","paths":"f"}'
  ends_as kept 'done'
  exec {fd}<>.vramfs/hash
  echo endless >&"$fd"
  spawn vramctl hash endless {fd}>&-
  eventually prints $'json done\nfile running\nvramctl running' listed '"\(.source) \(.state)"'
  matches "$(vramctl jobs .)" $'^STATE .*\ndone +grep +json +[0-9]+ +100% .* kept\nrunning +hash '
  end_children
  exec {fd}>&-
  eventually prints json listed .source
}

@test "jobdir: a job sees its files as they were, and works on a full volume" {
  mount_sized 32M
  truncate -s 1G first # keeps the job busy
  genlog 1M >log
  wanted=$(xxh3 log)
  submit frozen '{"op":"hash","paths":["first","log"]}'
  echo changed >log
  rm first
  prints "$wanted" result_of frozen '.files[1] | "XXH3 (\(.name)) = \(.digest)"'

  fill_volume filler
  submit full '{"op":"search","pattern":"changed","paths":["log"]}'
  prints changed result_of full '.files[].lines[].text'

  make_endless
  submit holder '{"op":"hash","paths":["endless","filler"]}'
  rm filler
  genbytes 8M >new
  ends_as holder failed
  matches "$(status_of holder .error)" '^volume full'
}

@test "jobdir: results are bounded, each and together" {
  mount_volume
  head -c 6M /dev/zero | tr '\0' x >f
  ten='"f","f","f","f","f","f","f","f","f","f"'
  submit over "{\"op\":\"search\",\"pattern\":\"x\",\"paths\":[$ten,\"f\"]}"
  ends_as over failed
  matches "$(result_of over .error)" 'limit of 64 MiB'
  for i in {1..5}; do
    submit "$i" "{\"op\":\"search\",\"pattern\":\"x\",\"paths\":[$ten]}"
    cat "$JOBS/$i/wait"
  done
  prints 'done' status_of 4
  at_least "$(wc -c <"$JOBS/4/result.json")" $((60 * MIB))
  matches "$(status_of 5 .error)" 'limit is 256 MiB for a user'
  rmdir "$JOBS"/{1,5}
  submit 5 "{\"op\":\"search\",\"pattern\":\"x\",\"paths\":[$ten]}"
  ends_as 5 'done'
}

@test "jobdir: jobs, open files and unfinished requests are bounded" {
  mount_volume
  reach_job_limit
  matches "$(status_of extra .error)" 'limit is 64 for a user'
  listed .id | prints 64 wc -l
  for i in {1..64}; do
    echo >"$JOBS/$i/cancel"
  done
  cat "$JOBS"/{1..64}/wait

  : >empty
  for i in {65..256}; do
    submit "$i" '{"op":"hash","paths":"empty"}'
    read -r <"$JOBS/$i/wait" || true
  done
  fails EBUSY submit extra "$ENDLESS"
  matches "$(status_of extra .error)" 'limit is 256 for a user.*rmdir'
  vramctl hash empty
  rmdir "$JOBS/1"
  submit extra "$ENDLESS"
  rmdir "$JOBS/extra"

  { printf '{"op":"' && head -c 7M /dev/zero | tr '\0' x; } >"$WORK/large"
  for i in {1..18}; do
    exec {fd}>"$JOBS/pending/large$i.json"
    cat "$WORK/large" >&"$fd"
  done
  fails EBUSY cp "$WORK/large" "$JOBS/pending/large.json"
  matches "$(status_of large .error)" 'limit is 128 MiB for a user'

  # shellcheck disable=SC2016 # for the inner shell
  refused bash -c 'ulimit -n 2048; for i in {1..1025}; do exec {fd}<.vramfs/stats || exit; done'
  matches "$said" 'Too many open files'
}

@test "jobdir: odd names survive in requests and in every output" {
  mount_volume
  mkdir d
  python3 - <<'PYTHON'
import json, os, subprocess

names = [b"d/\xff\x80", b'd/"q\\udc80', b"d/new\nline", "d/\U0001f480é".encode()]
for name in names:
    with open(name, "w") as file:
        file.write("text\n")

def background(request, job):
    with open(f".vramfs/jobs/pending/{job}.json", "w") as file:
        json.dump(request, file)
    with open(f".vramfs/jobs/{job}/status.json", "rb") as file:
        assert json.load(file)["id"] == job
    with open(f".vramfs/jobs/{job}/result.json", "rb") as file:
        return file.read()

def command_file(operation, line):
    with open(f".vramfs/{operation}", "r+b", buffering=0) as file:
        file.write(line + b"\n")
        return file.read()

def vramctl(*arguments):
    return subprocess.check_output(["vramctl", *arguments])

def as_text(name):
    return name.decode("utf-8", "surrogateescape")

paths = [as_text(name) for name in names]
for document in (
    background({"op": "hash", "paths": paths}, 'an "odd"\nID'),
    background({"op": "search", "pattern": "text", "paths": paths}, "search"),
    command_file("hash", b"--json -r d"),
    command_file("grep", b"--json -r text d"),
    vramctl("hash", "--json", *names),
    vramctl("grep", "--json", "text", *names),
):
    files = json.loads(document.decode())["files"]
    assert {file["name"] for file in files if "error" not in file} == set(paths), files
for name in names:
    assert json.loads(vramctl("chunks", name).decode())["name"] == as_text(name)
assert vramctl("grep", "text", *names) == b"".join(name + b":text\n" for name in names)
assert [line.split(b"  ")[1] for line in vramctl("hash", "-amd5", *names).splitlines()] == [
    name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n") for name in names
]
assert len(vramctl("jobs", ".").splitlines()) == 3
PYTHON
}

# on_terminal COMMAND: presses Ctrl-C once a bar is there, and prints the lines that stay in view.
on_terminal() {
  python3 - "$1" <<'PYTHON'
import os, pty, re, signal, sys

child, terminal = pty.fork()
if not child:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp("sh", ["sh", "-c", "exec " + sys.argv[1]])
seen, pressed = b"", False
try:
    while data := os.read(terminal, 4096):
        seen += data
        if not pressed and re.search(rb"\rhash +\d+% \[[-#]+\] [1-9]\S* of 1000T", seen):
            os.kill(child, signal.SIGINT)
            pressed = True
except OSError:
    pass
assert os.waitpid(child, 0)[1] == signal.SIGINT, seen
for line in seen.decode().split("\r\n"):
    shown = ""
    for part in line.split("\r"):
        shown = part + shown[len(part):]
    print(shown.rstrip())
PYTHON
}

@test "jobdir: a progress bar shows on a terminal alone, and leaves no trace" {
  mount_volume
  make_endless
  echo text >f
  prints "$(xxh3 f)" on_terminal 'vramctl hash f endless'
  prints '' on_terminal "vramctl hash f endless >$WORK/output"
  cmp "$WORK/output" <(xxh3 f)
  exits 124 timeout 0.8 vramctl hash endless
  equal "$said" ''
  eventually prints '' listed .
}

@test "jobdir: of those who race for an ID one wins, and racing its removal does no harm" {
  mount_volume
  echo text >f
  python3 - <<'PYTHON'
import errno, os
from concurrent.futures import ThreadPoolExecutor

def submit(job):
    try:
        with open(f".vramfs/jobs/pending/{job}.json", "wb", buffering=0) as file:
            file.write(b'{"op": "hash", ')
            file.write(b'"paths": "f"}')
        return True
    except FileExistsError:
        return False

def use(name):
    try:
        if not name:
            os.rmdir(".vramfs/jobs/a")
            return
        with open(f".vramfs/jobs/a/{name}", "wb" if name == "cancel" else "rb", 0) as file:
            file.write(b"\n") if name == "cancel" else file.read()
    except OSError as error:
        assert error.errno in (errno.ENOENT, errno.EACCES), error

with ThreadPoolExecutor(6) as pool:
    for _ in range(60):
        assert sum(pool.map(submit, "aaaaaa")) == 1
        list(pool.map(use, ["wait", "result.json", "cancel", "", "status.json"]))
PYTHON
  lists "$JOBS" pending
}
