#!/usr/bin/env python3
"""A stand-in for `systemctl --user`, which runs the lines of $MANAGER/vramfs@.service.

It keeps its state in that folder: UNIT.enabled, UNIT.pid and UNIT.status.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ["MANAGER"])
TEMPLATE = FOLDER / "vramfs@.service"


def command(key, unit):
    line = re.findall(f"^{key}=-?(.*)$", TEMPLATE.read_text(), re.MULTILINE)[0]
    instance = unit[len("vramfs@") : -len(".service")]
    return [word.replace("%i", instance) for word in line.split()]


def state(unit, kind):
    return FOLDER / f"{unit}.{kind}"


def main_pid(unit):
    try:
        pid = int(state(unit, "pid").read_text())
        return pid if Path(f"/proc/{pid}/cmdline").read_bytes() else None
    except OSError:
        return None


def start(unit):
    if main_pid(unit):
        return
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(str(FOLDER / f"notify{os.getpid()}"))
    manager.settimeout(60)
    with open(FOLDER / "journal", "ab") as journal:
        service = subprocess.Popen(
            command("ExecStart", unit),
            cwd="/",
            env={**os.environ, "NOTIFY_SOCKET": manager.getsockname()},
            stdin=subprocess.DEVNULL,
            stdout=journal,
            stderr=journal,
        )
    state(unit, "pid").write_text(str(service.pid))
    key, value = manager.recv(4096).decode().split("=", 1)
    if key != "READY":
        state(unit, "status").write_text(value)
        service.wait()
        sys.exit(f"Job for {unit} failed.")


def stop(unit):
    pid = main_pid(unit)
    subprocess.run(command("ExecStop", unit), env={**os.environ, "MAINPID": str(pid)}, check=True)
    os.kill(pid, signal.SIGTERM)


def show(name, unit):
    if name == "LoadState":
        print("loaded" if TEMPLATE.exists() else "not-found")
    elif name == "ActiveState":
        print("active" if main_pid(unit) else "inactive")
    else:
        print(state(unit, "status").read_text())


def main():
    assert sys.argv[1] == "--user"
    verb, *words = [word for word in sys.argv[2:] if not word.startswith("--")]
    if not FOLDER.exists():
        sys.exit("Failed to connect to bus: No medium found")
    assert re.fullmatch(r"vramfs@[-\w.:\\]{1,240}\.service", words[-1], re.ASCII)
    verbs = {
        "show": show,
        "start": start,
        "stop": stop,
        "enable": lambda unit: state(unit, "enabled").touch(),
        "disable": lambda unit: state(unit, "enabled").unlink(),
        "reset-failed": lambda unit: None,
    }
    verbs[verb](*words)


main()
