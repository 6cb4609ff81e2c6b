#!/usr/bin/env bats
# `vramctl run` as a command, and its library as a neighbour of others.
# shellcheck disable=SC2016 # the inner shells expand them

load ../../support/helpers
load ../../support/cuda
load run

FOLDER=$SUITE/bin/preload
LIBRARY=$FOLDER/libvramfs-preload.so
NOTHING='0 stayed on the GPU, 0 came from the host'

unset LD_PRELOAD PYTHONPATH VRAMFS_RUN_REPORT

# bats test_tags=quick
@test "run: the command takes over the process, with its status, signals and descriptors" {
  prints '' vramctl run true
  exits 7 vramctl run -- sh -c 'exit 7'
  exits 143 vramctl run sh -c 'kill -TERM $$'
  prints piped vramctl run cat <<<piped
  pids=$(sh -c 'echo $$; exec vramctl run sh -c "echo \$\$"')
  equal "${pids%$'\n'*}" "${pids#*$'\n'}"
  for signals in --default-signal --ignore-signal=PIPE,INT --block-signal=USR1; do
    prints "$(env "$signals" grep '^Sig[BIC]' /proc/self/status)" \
      env "$signals" vramctl run grep '^Sig[BIC]' /proc/self/status
  done
  prints "$(ls /proc/self/fd)" vramctl run ls /proc/self/fd
  prints "$(env env)" env vramctl run env -u LD_PRELOAD -u PYTHONPATH
}

@test "run: its own failures give 125 to 127 as in env, and bad usage gives 2" {
  touch plain
  exits 127 vramctl run ./absent
  equal "$said" 'run: ./absent: No such file or directory'
  exits 127 vramctl run -- --report
  exits 126 vramctl run ./plain
  equal "$said" 'run: ./plain: Permission denied'
  for words in '' --report '--env true' '--json true' '--nonsense true'; do
    # shellcheck disable=SC2086 # several words
    exits 2 vramctl run $words
    matches "$said" "Try 'vramctl run --help'"
  done
  cp "$SUITE/bin/vramctl" .
  exits 125 ./vramctl run true
  matches "$said" 'cannot find libvramfs-preload.so'
  for name in 'a b' a:b; do
    mkdir "$name"
    cp -r vramctl "$FOLDER" "$name"
    exits 125 "./$name/vramctl" run true
    matches "$said" 'LD_PRELOAD cannot name'
  done
}

@test "run: all that follows the command is the command's" {
  words=(--report --help --json -- --env '' 'a b' $'\xff\n.' -h)
  prints "$(printf '[%s]' "${words[@]}")" vramctl run printf '[%s]' "${words[@]}"
  prints "$(printf '[%s]' "${words[@]}")" vramctl run -- printf '[%s]' "${words[@]}"
  mapfile -t words < <(seq 40000)
  prints 40000 vramctl run sh -c 'echo $#' - "${words[@]}"
  exits 0 vramctl run --help
  matches "$said" '--report'
}

@test "run: children inherit the variables, which keep what they held and get nothing twice" {
  local show=(sh -c 'sh -c "echo \$LD_PRELOAD \$PYTHONPATH"')
  allow_preloading
  prints "$LIBRARY $FOLDER" vramctl run "${show[@]}"
  prints "$LIBRARY $FOLDER" env LD_PRELOAD= PYTHONPATH= vramctl run "${show[@]}"
  prints "$LIBRARY $FOLDER" vramctl run vramctl run "${show[@]}"
  prints "libm.so.6:$LIBRARY $FOLDER:$FOLDER-own:" \
    env LD_PRELOAD=libm.so.6 PYTHONPATH="$FOLDER-own:" vramctl run vramctl run "${show[@]}"
}

@test "run: --env prints the variables, as text or JSON, and they do the same" {
  prints "LD_PRELOAD=$LIBRARY"$'\n'"PYTHONPATH=$FOLDER" env PYTHONPATH=own vramctl run --env
  prints "$LIBRARY $FOLDER yes" jq -r '[.LD_PRELOAD, .PYTHONPATH, .VRAMFS_RUN_REPORT] | join(" ")' \
    <(vramctl run --env --report --json)
  exits 125 sh -c 'vramctl run --env >/dev/full'
  mount_for_runs
  mapfile -t variables < <(vramctl run --report --env)
  exits 0 env "${variables[@]}" runcheck one
  matches "$said" '4M stayed on the GPU'

  exits 0 vramctl run --report bash -c '/bin/true; runcheck one; true'
  matches "$said" $'^vramctl run: runcheck [^\n]*: 4M stayed[^\n]*\nvramctl run: bash [^\n]*: '"$NOTHING\$"
}

@test "run: only --report prints a report, to standard error, even if nothing was copied" {
  exits 0 vramctl run /bin/true
  equal "$said" ''
  exits 1 vramctl run --report /bin/false
  matches "$said" "^vramctl run: false \(pid [0-9]+\): $NOTHING\$"
  prints '' vramctl run --report /bin/true
}

@test "run: other libraries keep the meaning of RTLD_NEXT and RTLD_DEFAULT, and their calls" {
  local program='import mmap, os; os.getppid(); mmap.mmap(-1, 1).madvise(mmap.MADV_WILLNEED)'
  build_library "$BATS_TEST_DIRNAME/neighbour.c" "$WORK/first.so"
  cp first.so second.so
  for libraries in "$LIBRARY:./first.so:./second.so" "./first.so:$LIBRARY:./second.so" \
    ./first.so:./second.so; do
    prints 'getppid getppid madvise madvise ' \
      vramctl run env LD_PRELOAD="$libraries" /usr/bin/python3 -c "$program"
  done
  prints 1 vramctl run python3 -c 'import ctypes; print(ctypes.CDLL("./first.so").finds_itself())'
}

@test "run: CUDA's functions are absent until a program loads them, as a plug-in may" {
  [[ $DEVICE != cpu ]] || mock_cuda
  build_library "$BATS_TEST_DIRNAME/plugin.c" "$WORK/plugin.so" -I"$SOURCE_ROOT/src" \
    "$VRAMFS_TOOLS/mock/libcuda.so.1"
  local program='import ctypes
print([hasattr(ctypes.CDLL(None, handle=handle), "cuGetProcAddress") for handle in (None, 0)])
print("libcuda" in open("/proc/self/maps").read())
plugin = ctypes.CDLL("./plugin.so")
print(plugin.ask_linked(), plugin.ask_by_default())'
  prints $'[False, False]\nFalse\n201 201' python3 -c "$program"
  prints $'[False, False]\nFalse\n201 201' vramctl run python3 -c "$program"
}

# bats test_tags=quick
@test "run: the library needs only glibc 2.28, and exports only what it replaces" {
  needed=$(objdump -p "$LIBRARY" | awk '$1 == "NEEDED" { print $2 }')
  matches "$needed" libc.so.6
  exits 1 grep -Ev '^(libc\.so\.6|libdl\.so\.2|libpthread\.so\.0|ld-linux.*)$' <<<"$needed"
  versions=$(objdump -p "$LIBRARY" | grep -o 'GLIBC_.*')
  prints GLIBC_2.28 tail -n 1 <(sort -V <<<"$versions"$'\nGLIBC_2.28')
  exported=$(nm -D --defined-only "$LIBRARY")
  matches "$exported" ' T mmap64'
  exits 1 grep -Ev ' T (cu(Mem|GetProc).*|dlsym|(posix_)?madvise|m(un|re)?map(64)?|vramfs_run_.*)$' \
    <<<"$exported"
}
