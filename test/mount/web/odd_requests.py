"""Requests that the page would never send. Each function is one scenario of server.bats."""

import http.client
import json
import os
import re
import signal
import socket
import sys
import time
import urllib.parse
from pathlib import Path

URL = urllib.parse.urlsplit(os.environ["ADDRESS"])
MNT, WORK = os.environ["MNT"], os.environ["WORK"]


def send(method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(URL.hostname, URL.port, timeout=60)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def path_of(request, **arguments):
    return f"{URL.path}api/{request}?" + urllib.parse.urlencode({"volume": MNT, **arguments})


def status(method, request, body=None, headers=None, **arguments):
    return send(method, path_of(request, **arguments), body, headers)[0]


def senders():
    wrong = "/" + URL.path[-2:0:-1] + "/"
    for path in (
        "/",
        "/app.js",
        "/api/volumes",
        wrong,
        wrong + "api/volumes",
        URL.path[:-2] + "/",
    ):
        assert send("GET", path)[0] == 403, path
    for host in "example.org", f"127.0.0.1.example.org:{URL.port}", "localhost:80x", "":
        assert send("GET", URL.path, headers={"Host": host})[0] == 403, host
    for origin in (
        "null",
        "http://example.org",
        "http://127.0.0.1:1",
        f"https://{URL.netloc}",
    ):
        assert status("POST", "mkdir", headers={"Origin": origin}, name="a") == 403, origin
    assert status("GET", "mkdir", name="a") == 404
    assert not os.listdir(MNT)
    tunnel = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
    assert status("POST", "mkdir", headers=tunnel, name="a") == 200
    code, page, headers = send("GET", URL.path)
    assert code == 200 and b"<title>vramfs" in page
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def paths():
    outside = Path(WORK, "outside")
    outside.mkdir()
    (outside / "secret").write_text("secret")
    os.symlink(outside, f"{MNT}/absolute")
    os.symlink("../outside", f"{MNT}/relative")
    os.mkfifo(f"{MNT}/fifo")
    for folder in "absolute", "relative", "../outside", str(outside), ".vramfs":
        assert status("GET", "list", folder=folder) == 403, folder
        assert status("GET", "download", path=f"{folder}/secret") in (403, 404), folder
        assert status("PUT", "upload", b"new", folder=folder, name="new") == 403, folder
        assert status("POST", "remove", folder=folder, name="secret") == 403, folder
        assert send("GET", path_of("details", folder=folder, names="secret"))[1] == b"[null]"
    for name in "..", "../outside/secret", "absolute/secret", "fifo\0":
        assert status("POST", "remove", name=name) == 400, name
        assert status("POST", "rename", name="fifo", to=name) == 400, name
    for volume in str(outside), f"{MNT}/absolute", "/", "--help":
        assert status("GET", "list", volume=volume) == 404, volume
        assert status("POST", "unmount", volume=volume) == 404, volume
    assert status("GET", "download", path="fifo") == 400
    assert status("GET", "job-result", id="../../absolute") == 400
    for path in "/absolute/secret", "/../outside/secret":
        order = json.dumps({"op": "search", "pattern": "secret", "paths": [path]})
        assert status("POST", "job", order, id="one") == 200
        assert b'"text"' not in send("GET", path_of("job-result", id="one"))[1]
        status("POST", "job-forget", id="one")
    assert status("POST", "remove", name="absolute") == 200
    assert os.listdir(outside) == ["secret"]


def transfers():
    Path(MNT, 'a"\r\n.html').write_text("<script></script>")
    _, body, headers = send("GET", path_of("download", path='a"\r\n.html'))
    assert body == b"<script></script>"
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    disposition = urllib.parse.unquote(headers["Content-Disposition"])
    assert disposition == "attachment; filename*=UTF-8''a\"\r\n.html"
    assert status("POST", "remove", name='a"\r\n.html') == 200

    assert status("POST", "job", headers={"Content-Length": str(9 << 20)}, id="a") == 413
    assert status("PUT", "upload", headers={"Content-Length": str(1 << 40)}, name="a") == 413
    assert status("PUT", "upload", headers={"Transfer-Encoding": "chunked"}, name="a") == 400
    assert [status("PUT", "upload", b"one", name="a") for _ in range(2)] == [200, 409]

    os.chmod(f"{MNT}/a", 0o600)
    head = f"PUT {path_of('upload', name='a', replace=1)} HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection((URL.hostname, URL.port)) as broken:
        broken.sendall(f"{head}Content-Length: 100\r\n\r\npart".encode())
        while len(os.listdir(MNT)) < 2:
            time.sleep(0.01)
    while os.listdir(MNT) != ["a"]:
        time.sleep(0.01)
    assert Path(MNT, "a").read_text() == "one"
    assert status("PUT", "upload", b"two", name="a", replace=1) == 200
    assert os.stat(f"{MNT}/a").st_mode & 0o777 == 0o600


def as_owner():
    """The server and the daemon are an ordinary user's."""

    def done(method, request, body=None, **arguments):
        code, answer, _ = send(method, path_of(request, **arguments), body)
        assert code == 200, (request, answer)
        return json.loads(answer)

    kind = os.environ["DEVICE"]
    device = re.search(rf"^(\d+) +{kind} ", done("GET", "devices")["output"], re.M)[1]
    for extras in {}, {"backing": f"{WORK}/home", "compress": 1}:
        done("POST", "mount", folder=MNT, size=8 << 20, device=device, **extras)
        done("POST", "mkdir", name="folder")
        done("PUT", "upload", b"x" * 5000, folder="folder", name="file")
        done("POST", "resize", size=16 << 20)
        done("POST", "release")
        done("POST", "reclaim")
        assert send("GET", path_of("download", path="folder/file"))[1] == b"x" * 5000
        done("POST", "remove", name="folder")
        figures = done("GET", "sample")["figures"]
        assert figures["total_bytes"] == 16 << 20 and "device_0_map_free" in figures
        if extras:
            os.kill(figures["pid"], signal.SIGKILL)
            while status("GET", "sample") == 200:
                time.sleep(0.01)
        done("POST", "unmount")
        assert MNT not in Path("/proc/self/mounts").read_text()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
