#!/usr/bin/env bats
# The Python package, by the cases in test/python/.

load ../../support/helpers
load ../../support/cuda
load ../../support/faulty
load ../../support/image

export PYTHONDONTWRITEBYTECODE=1 XLA_PYTHON_CLIENT_PREALLOCATE=false
LIBRARY=$VRAMFS_TOOLS/../../lib/libvramfs.so.0
PACKAGE=$SOURCE_ROOT/python

# passes PYTHON MODULE...: at least one case ran, and none failed, was skipped or had to be ignored.
passes() {
  exits 0 env WORK="$WORK" VRAMFS_LIBRARY="$LIBRARY" \
    PYTHONPATH="$PACKAGE:$SOURCE_ROOT/test/python${PYTHONPATH:+:$PYTHONPATH}" \
    "$1" -X faulthandler -m unittest "${@:2}"
  matches "$said" $'\nRan [1-9][0-9]* tests? in [0-9.]+s\n\nOK($|\n)'
  [[ $said != *'Exception ignored'* ]] || fail "$said"
}

@test "python: read gives memory that array libraries share, and the last holder frees it" {
  python=$(python_with numpy)
  mount_volume
  passes "$python" buffers
}

@test "python: GPU memory, as CUDA's driver sees it" {
  python=$(python_with json)
  mount_importing 64M
  passes "$python" driver
}

@test "python: a failed transfer from a pool's other device into GPU memory harms nothing" {
  python=$(python_with json)
  use_faulty_daemon
  POCL_DEVICES='pthread pthread' mount_importing 32M -d 0,1 --cache none
  PYTHONPATH=$SUPPORT/faults passes "$python" crossing
  at_least "$(traced device_crossing count)" 1
  prints ok statistic state
  leave_mount
  eventually unmount
  end_daemon 0
}

# bats test_tags=quick
@test "python: a malformed safetensors header is refused, with the file and the cause" {
  python=$(python_with json)
  mount_volume
  passes "$python" headers
}

@test "python: tensors are saved and loaded bit for bit" {
  local modules=(tensors)
  [[ $DEVICE == cpu ]] || modules+=(peer gpu)
  python=$(python_with numpy torch)
  # One case fills the volume, with data that repeats.
  # shellcheck disable=SC2034 # the helpers use it
  MOUNT_OPTIONS=(-d "$DEVICE")
  mount_sized 64M
  passes "$python" "${modules[@]}"
}

@test "python: folders, indexes and lists are loaded, and safe_open reads tensors and slices" {
  python=$(python_with numpy torch)
  mount_volume
  passes "$python" models opening
}

@test "python: grep and hash" {
  python=$(python_with json)
  mount_volume
  passes "$python" jobs
}

@test "python: the library is the one named, or else the system's, and its absence is explained" {
  local program='import vramfs; print(vramfs.library_version())' version
  version=$(vramctl --version)
  export PYTHONPATH=$PACKAGE
  prints "${version##* }" env -u VRAMFS_LIBRARY LD_LIBRARY_PATH="${LIBRARY%/*}" python3 -c "$program"
  exits 1 env VRAMFS_LIBRARY="$WORK/absent.so" LD_LIBRARY_PATH="${LIBRARY%/*}" python3 -c "$program"
  matches "$said" 'LibraryError: cannot load libvramfs .*absent.so.*unset VRAMFS_LIBRARY'
  exits 1 env VRAMFS_LIBRARY=libc.so.6 python3 -c "$program"
  matches "$said" 'LibraryError: .*undefined symbol: vramfs_'
}

@test "python: pip installs a package that works alone, and leaves the sources as they were" {
  local before version
  python=$(python_with pip setuptools)
  [[ $DEVICE == gpu ]] || python=$(python_with pip setuptools wheel)
  unset MAKEFLAGS SANITIZE PYTHONPATH VRAMFS_LIBRARY
  mkdir sources
  cp -r "$SOURCE_ROOT"/{Makefile,LICENSE,pyproject.toml,cl,docs,include,python,src} sources
  before=$(find sources | sort)
  exits 0 "$python" -m pip install --no-index --no-build-isolation --no-cache-dir \
    --disable-pip-version-check --target "$WORK/site" ./sources
  equal "$(find sources | sort)" "$before"
  rm -r sources
  version=$(vramctl --version)
  matches "$(<"site/vramfs-${version##* }.dist-info/WHEEL")" 'Tag: .*-linux_'
  has %s 0 site/vramfs/py.typed
  mount_volume
  printf hello >f
  prints "b'hello' shared" env PYTHONPATH="$WORK/site" "$python" -S -c \
    'import vramfs; data = vramfs.read("f"); print(bytes(data), data.path)'
}
