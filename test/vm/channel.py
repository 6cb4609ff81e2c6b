"""The lines of JSON that qemu's monitor and its guest agent both speak."""

import json
import socket
import time
import uuid


class Channel:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(10)
        self.socket.connect(path)
        self.received = b""

    def read_line(self, deadline):
        while b"\n" not in self.received:
            if time.monotonic() >= deadline:
                raise TimeoutError
            self.socket.settimeout(max(deadline - time.monotonic(), 0.01))
            more = self.socket.recv(1 << 16)
            if not more:
                raise ConnectionError("qemu has ended")
            self.received += more
        line, self.received = self.received.split(b"\n", 1)
        return line

    def call(self, command, arguments, deadline):
        """Skips events, and what is left of the answers to earlier callers."""
        tag = uuid.uuid4().hex
        request = {"execute": command, "arguments": arguments, "id": tag}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        while tag.encode() not in (line := self.read_line(deadline)):
            pass
        answer = json.loads(line)
        if "error" in answer:
            raise OSError(answer["error"]["desc"])
        return answer["return"]
