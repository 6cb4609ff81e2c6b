#!/bin/bash
# Installs whichever packages are missing, on Debian or Ubuntu.
#
#   scripts/setup.sh [build|demo|test|vm|lint|bench]...      default: build
set -euo pipefail

BUILD=(gcc libc6-dev make pkg-config libfuse3-dev fuse3 ocl-icd-opencl-dev libxxhash-dev
  libjansson-dev libarchive-dev zlib1g-dev liblz4-dev libzstd-dev libssl-dev scdoc dpkg-dev
  libncurses-dev libmount-dev libmicrohttpd-dev libjs-chart.js liblzma-dev libbz2-dev libpcre2-dev)
# Debian builds ISA-L for few architectures. Without it, zlib does its work.
[[ ! $(uname -m) =~ ^(x86_64|aarch64)$ ]] || BUILD+=(libisal-dev)
DEMO=(xxhash)
TEST=(zsh libcmocka-dev bats pocl-opencl-icd acl attr e2fsprogs fio git jq libcap2-bin procps rsync
  python3 sqlite3 xxhash b3sum oclgrind xz-utils lz4 zlib1g-dev libarchive-tools zip unzip zstd
  nbdkit libnbd-bin systemd tmux python3-numpy python3-pip python3-setuptools python3-wheel
  python3-torch clang libclang-rt-dev iproute2 moosefs-master moosefs-chunkserver moosefs-client
  chromium chromium-driver python3-selenium desktop-file-utils
  bzip2 ripgrep util-linux-extra)
VM=(qemu-system-x86 mmdebstrap e2fsprogs bats python3 pocl-opencl-icd)
BENCH=(python3 fio ripgrep xxhash b3sum rhash openssl lz4 zip unzip zstd util-linux-extra)
LINT=(clang-format clang-tidy shellcheck black flake8 mypy libcmocka-dev zlib1g-dev node-typescript
  eslint)

wanted=("${BUILD[@]}")
lacks_promtool=
for purpose; do
  case $purpose in
    build) ;;
    demo) wanted+=("${DEMO[@]}") ;;
    test)
      wanted+=("${TEST[@]}")
      command -v promtool >/dev/null || lacks_promtool=promtool
      ;;
    vm) wanted+=("${VM[@]}") ;;
    bench) wanted+=("${BENCH[@]}") ;;
    lint) wanted+=("${LINT[@]}") ;;
    *)
      echo "usage: scripts/setup.sh [build|demo|test|vm|lint|bench]..." >&2
      exit 2
      ;;
  esac
done

has_opencl_driver() {
  [[ ${OCL_ICD_VENDORS:-}${OCL_ICD_FILENAMES:-} ]] ||
    compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null
}

if ! has_opencl_driver; then
  echo "setup: no OpenCL driver is registered, so PoCL is needed: it keeps files in host RAM" >&2
  wanted+=(pocl-opencl-icd)
fi

if ! command -v apt-get >/dev/null; then
  echo "setup: without apt-get nothing is installed; you need the likes of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
    missing+=("$package")
  fi
done

# Ends with a check of libfuse, since an older one would fail the build with no word of the cause.
finish() {
  if ! pkg-config --atleast-version=3.14 fuse3; then
    echo "setup: libfuse is $(pkg-config --modversion fuse3), and vramfs needs 3.14: use Debian 12," \
      "Ubuntu 24.04 or later, or name a newer libfuse in PKG_CONFIG_PATH" >&2
    exit 1
  fi
  exit 0
}

[[ ${missing[*]}$lacks_promtool ]] || finish

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "setup: there is no sudo; as root, run: apt-get install ${missing[*]} $lacks_promtool" >&2
    exit 1
  fi
  as_root=(sudo)
  apt=(sudo "${apt[@]}")
fi
echo "setup: installing ${missing[*]} $lacks_promtool" >&2
# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update || echo "setup: going on with the package lists as they are" >&2

# Older releases have promtool only in the server's package, which would start a service.
unpack_promtool() (
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  cd "$folder"
  apt-get -qq download prometheus
  dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
  "${as_root[@]}" install -D usr/bin/promtool /usr/local/bin/promtool
)

if [[ $lacks_promtool ]]; then
  if [[ $(apt-cache search --names-only '^promtool$') ]]; then
    missing+=(promtool)
  else
    unpack_promtool
  fi
fi

# leave_out_if_absent PACKAGE ADVICE [RELATED_PACKAGE]: drops both from the list if this release lacks
# PACKAGE, because apt would then install nothing at all.
leave_out_if_absent() {
  if [[ " ${missing[*]} " == *" $1 "* && ! $(apt-cache search --names-only "^$1\$") ]]; then
    echo "setup: this release has no $1; $2" >&2
    mapfile -t missing < <(printf '%s\n' "${missing[@]}" | grep -vxF -e "$1" -e "${3:-$1}")
  fi
}

leave_out_if_absent python3-torch 'name a Python that has torch in VRAMFS_TEST_PYTHON'
# Ubuntu has Chromium only as a snap.
leave_out_if_absent chromium-driver 'the tests of the page need chromedriver in PATH' chromium
leave_out_if_absent oclgrind 'oclgrind.bats needs it in PATH'
((${#missing[@]})) || finish
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
finish
