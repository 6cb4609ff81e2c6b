"""service_manager.py EXECSTART COMMAND: does for one service what systemd does for Type=notify.

Runs COMMAND once the service is ready, stops the service, and prints what it logged.
"""

import os
import socket
import subprocess
import sys


def main():
    name = os.environ["NOTIFY_SOCKET"]
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind("\0" + name[1:] if name.startswith("@") else name)
    manager.settimeout(60)
    journal, stream = socket.socketpair()
    stat = os.fstat(stream.fileno())
    os.environ["JOURNAL_STREAM"] = f"{stat.st_dev}:{stat.st_ino}"
    service = subprocess.Popen("exec " + sys.argv[1], shell=True, stdout=stream, stderr=stream)
    stream.close()
    try:
        assert b"READY=1" in manager.recv(4096).split(b"\n")
        subprocess.run(sys.argv[2], shell=True, check=True)
    finally:
        service.terminate()
        print(journal.makefile().read(), end="")
    return service.wait()


sys.exit(main())
