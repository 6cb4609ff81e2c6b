#!/bin/sh
# Tells systemd that the units have changed. No volume is restarted, since that would empty it.
set -e
if [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
