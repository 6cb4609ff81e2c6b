#!/bin/bash
# The long soak test: soak.bats for SOAK_SECONDS, with its report and its check of memory.
set -euo pipefail

export SOAK_SECONDS=${SOAK_SECONDS:-600}
if [[ ! $SOAK_SECONDS =~ ^[1-9][0-9]{1,5}$ ]] || ((SOAK_SECONDS < 60)); then
  echo "soak: bad SOAK_SECONDS '$SOAK_SECONDS': give 60 to 999999, so that memory has time to level" >&2
  exit 2
fi
export SOAK_LONG=1 VRAMFS_TEST_DEADLINE=$((SOAK_SECONDS + ${VRAMFS_TEST_DEADLINE:-600}))
exec bats --tap --timing "$(dirname "$0")/soak.bats"
