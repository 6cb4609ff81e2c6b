"""agent.py SOCKET SECONDS COMMAND...: runs a command as root in the guest, through its agent.

The output and the exit status are the command's. The status is 124 if the time ran out.
"""

import base64
import sys
import time

from channel import Channel


def await_agent(channel, deadline):
    """A guest that is booting or waking drops what it is sent."""
    while True:
        try:
            return channel.call("guest-ping", {}, min(deadline, time.monotonic() + 3))
        except TimeoutError:
            if time.monotonic() >= deadline:
                raise


def run(channel, command, deadline):
    await_agent(channel, deadline)
    request = {"path": "/usr/bin/env", "arg": command, "capture-output": True}
    process = channel.call("guest-exec", request, deadline)
    pause = 0.05
    while not (result := channel.call("guest-exec-status", process, deadline))["exited"]:
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    sys.stdout.buffer.write(base64.b64decode(result.get("out-data", "")))
    sys.stderr.buffer.write(base64.b64decode(result.get("err-data", "")))
    return result["exitcode"] if "exitcode" in result else 128 + result["signal"]


def main(path, seconds, *command):
    try:
        return run(Channel(path), command, time.monotonic() + float(seconds))
    except TimeoutError:
        print(f"the guest did not finish in {seconds} s: {' '.join(command)}", file=sys.stderr)
        return 124


sys.exit(main(*sys.argv[1:]))
