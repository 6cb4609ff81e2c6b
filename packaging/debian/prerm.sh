#!/bin/sh
# Removes what Python has compiled of the start-up hook, so that its folder can go.
set -e
rm -rf "${DPKG_ROOT:-}/usr/lib/vramfs/__pycache__"
