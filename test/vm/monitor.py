"""monitor.py SOCKET SECONDS WORD...: gives qemu's monitor a command, and prints its answer."""

import sys
import time

from channel import Channel


def main(path, seconds, *words):
    deadline = time.monotonic() + float(seconds)
    channel = Channel(path)
    channel.call("qmp_capabilities", {}, deadline)
    answer = channel.call("human-monitor-command", {"command-line": " ".join(words)}, deadline)
    print(answer.replace("\r", ""), end="")


main(*sys.argv[1:])
