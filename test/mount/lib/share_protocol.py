"""share_protocol.py CASE: sends bad messages of src/proto/share.h to the mount it is run in."""

import ctypes
import errno
import fcntl
import os
import random
import resource
import socket
import struct
import subprocess
import sys

HOST, CUDA, MAPPING = 1, 2, 3
READ, WRITE, CONNECT, COUNT_COPY, MAP = 0xC8, 0xC9, 0xCB, 0xCC, 0xCE
SIZE = 8192


def ioctl(fd, direction, number, data):
    try:
        return fcntl.ioctl(fd, direction << 30 | len(data) << 16 | ord("V") << 8 | number, data)
    except OSError as error:
        return -error.errno


def share_socket():
    description = bytearray(72)
    with open(".vramfs/ctl", "rb") as ctl:
        assert ioctl(ctl, 2, 0xC7, description) == 0
    version, uid, name, secret = struct.unpack("II48s16s", description)
    assert version == 2 and uid == os.stat(".vramfs").st_uid
    return b"\0" + name.rstrip(b"\0"), secret


NAME, SECRET = share_socket()


def memfd(size=SIZE, sealed=True, allocated=True):
    fd = os.memfd_create("offered", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    if allocated:
        os.posix_fallocate(fd, 0, size)
    if sealed:
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    return fd


def connect():
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(60)
    connection.connect(NAME)
    return connection


def answer(connection):
    status, _, token, text = struct.unpack("iI24s640s", connection.recv(1000))
    return status, token, text.partition(b"\0")[0].decode()


def offer(version=2, kind=HOST, size=SIZE, secret=SECRET):
    return struct.pack("IIQ16s", version, kind, size, secret)


def send(message, *fds):
    connection = connect()
    socket.send_fds(connection, [message], fds)
    return connection, *answer(connection)


def refused(code, words, message, *fds):
    connection, status, _, text = send(message, *fds)
    assert (status, words in text) == (-code, True), (status, text)
    assert connection.recv(1) == b""


def transfer(fd, number, token, *ranges):
    data = token + b"".join(struct.pack("QQQ", *one) for one in ranges)
    return ioctl(fd, 1, number, bytearray(data))


def offers():
    good, own = memfd(), os.open("own", os.O_RDWR | os.O_CREAT)
    refused(errno.EPROTONOSUPPORT, "version 2", offer(version=1) + b"more", good)
    refused(errno.EACCES, "secret", offer(secret=bytes(16)), good)
    refused(errno.EBADMSG, "descriptor", offer())
    for message in offer()[:-1], offer() + b"x", b"\1":
        refused(errno.EBADMSG, "whole", message, good)
    for message in offer(kind=0), offer(kind=4), offer(size=0), offer(size=2**64 - 1):
        refused(errno.EBADMSG, "kind", message, good)
    refused(errno.ERANGE, "smaller", offer(size=SIZE + 1), good)
    refused(errno.EINVAL, "not allocated", offer(), memfd(allocated=False))
    refused(errno.EINVAL, "cannot map", offer(), os.open(f"/proc/self/fd/{good}", os.O_RDONLY))
    refused(errno.EBUSY, "8192 MiB for a user", offer(size=9 << 30), good)
    for fd in memfd(sealed=False), own, os.pipe()[0], os.open("/dev/null", os.O_RDWR):
        refused(errno.EINVAL, "sealed", offer(), fd, good, own)
        assert send(offer(kind=CUDA), fd)[1] in (-errno.EINVAL, -errno.ENOTSUP)
    assert answer(connect())[0] == -errno.EBADMSG  # a client that sends nothing is refused


def transfers():
    memory = memfd()
    connection, status, token, _ = send(offer(), memory)
    assert status == 0
    with open("file", "wb") as file:
        file.write(b"secret")
    reader, writer, neither = (os.open("file", mode) for mode in (os.O_RDONLY, os.O_WRONLY, 3))
    for fd, number in (reader, WRITE), (writer, READ), (neither, READ), (neither, WRITE):
        assert transfer(fd, number, token, (0, 0, 6)) == -errno.EBADF
    for path in ".", ".vramfs/ctl", ".vramfs/stats":
        assert transfer(os.open(path, os.O_RDONLY), READ, token, (0, 0, 6)) == -errno.ENOTTY
    for fd, number in (reader, READ), (writer, WRITE):
        for other in bytes(24), token[:-1] + bytes([token[-1] ^ 1]), b"\xff" * 8 + token[8:]:
            assert transfer(fd, number, other, (0, 0, 6)) == -errno.ESTALE
        for bad in (0, SIZE, 1), (0, 1, SIZE), (0, 2**64 - 1, 2), (0, 2, 2**64 - 1):
            assert transfer(fd, number, token, (0, 0, 6), bad) == -errno.ERANGE
        assert transfer(fd, number, token, (2**63 - 1, 0, 1)) == -errno.EFBIG
        assert transfer(fd, number, token, *[(0, 0, 1)] * 513) == -errno.EBADMSG
        assert transfer(fd, number, token[:-1]) == -errno.EBADMSG
        assert transfer(fd, number, token) == 0
    assert os.pread(memory, SIZE, 0) == bytes(SIZE) and os.pread(reader, 9, 0) == b"secret"

    noise = random.Random(1)
    numbers = [
        0,
        1,
        6,
        SIZE - 1,
        SIZE,
        SIZE + 1,
        2**31,
        2**32,
        2**63 - 2,
        2**63,
        2**64 - 1,
    ]
    for _ in range(2000):
        assert transfer(reader, READ, token, noise.choices(numbers, k=3)) <= 6
    assert transfer(reader, READ, token, (0, 0, 9)) == 6 and os.pread(memory, 6, 0) == b"secret"

    large, _, large_token, _ = send(offer(size=1 << 20), memfd(1 << 20))
    assert transfer(reader, READ, large_token, *[(0, 0, 1 << 20)] * 129) == -errno.E2BIG
    large.close()
    connection.shutdown(socket.SHUT_WR)
    assert connection.recv(1) == b""
    assert transfer(reader, READ, token, (0, 0, 6)) == -errno.ESTALE


def hand_over(file, fd):
    return ioctl(file, 1, CONNECT, bytearray(struct.pack("i", fd)))


def assert_ignored(file, given, other_end):
    """The daemon closes the socket that it was given, having neither read from it nor written."""
    other_end.settimeout(60)
    other_end.send(offer())
    assert hand_over(file, given.fileno()) == 0
    given.close()
    try:
        raise AssertionError(other_end.recv(1000))
    except ConnectionResetError:  # which says that the offer was left unread
        pass


def pair_made_by_another():
    ours, theirs = socket.socketpair()
    program = """import socket as s
pair = s.socketpair(type=s.SOCK_SEQPACKET)
s.send_fds(s.socket(fileno=0), [b"x"], [end.fileno() for end in pair])"""
    subprocess.run([sys.executable, "-c", program], stdin=theirs, check=True)
    return [socket.socket(fileno=fd) for fd in socket.recv_fds(ours, 1, 2)[1]]


def connections():
    file, memory = os.open("file", os.O_RDWR | os.O_CREAT | os.O_TRUNC), memfd()
    os.write(file, b"secret")
    for fd in -1, 9999:
        assert hand_over(file, fd) == -errno.EBADF
    assert_ignored(file, *pair_made_by_another())
    # Only its own type is taken: one end of a datagram pair can be connected elsewhere later.
    assert_ignored(file, *socket.socketpair(type=socket.SOCK_STREAM))

    reading, writing = os.pipe()
    for fd in writing, file, memory, os.open(".", os.O_RDONLY):
        assert hand_over(file, fd) == 0
    os.close(writing)
    assert os.read(reading, 1) == b"" and os.pread(memory, SIZE, 0) == bytes(SIZE)

    for secret, wanted in (bytes(16), -errno.EACCES), (SECRET, 0):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        assert hand_over(file, theirs.fileno()) == 0
        theirs.close()
        socket.send_fds(ours, [offer(secret=secret)], [memory])
        status, token, _ = answer(ours)
        assert status == wanted
    assert transfer(os.open("file", os.O_WRONLY), READ, token, (0, 0, 6)) == -errno.EBADF
    assert transfer(file, READ, token, (0, 0, 9)) == 6 and os.pread(memory, 6, 0) == b"secret"
    assert ioctl(file, 1, COUNT_COPY, bytearray(struct.pack("QQ", 0, 2**63))) == -errno.ERANGE


def first_gpu():
    cuda, uuid = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(16)
    assert cuda.cuInit(0) == 0 and cuda.cuDeviceGetUuid(uuid, 0) == 0
    return uuid.raw


def map_file(fd, token, shift=0, path=b"name"):
    """Returns the ioctl's error, or else the status in its answer."""
    form = "24s16sQ4096sQQQi640s4x"
    data = bytearray(struct.pack(form, token, first_gpu(), shift, path, 0, 0, 0, 0, b""))
    return ioctl(fd, 3, MAP, data) or struct.unpack(form, data)[7]


def piece(connection, index):
    """Returns the status, and how many descriptors came with it."""
    connection.send(struct.pack("Q", index))
    data, fds, *_ = socket.recv_fds(connection, 1000, 2)
    return struct.unpack_from("i", data)[0], len(fds)


def mappings():
    reader, writer, both = (os.open("f", mode) for mode in (os.O_RDONLY, os.O_WRONLY, os.O_RDWR))
    refused(errno.EACCES, "secret", offer(kind=MAPPING, secret=bytes(16)))
    early = send(offer(kind=MAPPING))[0]
    early.send(bytes(8))
    assert early.recv(1000) == b""

    connection, status, token, _ = send(offer(kind=MAPPING))
    memory, _, memory_token, _ = send(offer(), memfd())
    assert status == 0
    for fd in reader, writer:
        assert map_file(fd, token) == -errno.EBADF
    assert map_file(os.open(".vramfs/ctl", os.O_RDONLY), token) == -errno.ENOTTY
    for other in bytes(24), memory_token:
        assert map_file(both, other) == -errno.ESTALE
    for shift in 256, 2**32, 2**64 - 1:
        assert map_file(both, token, shift) == -errno.EINVAL
    assert transfer(both, READ, token) == -errno.ESTALE
    assert map_file(both, token, 255, b"x" * 4096) == 0
    assert map_file(both, token, 255) == -errno.ESTALE
    assert piece(connection, 0) == (0, 1)
    for index in 1, 2**64 - 1:
        assert piece(connection, index) == (-errno.ERANGE, 0)

    # Mappings have a limit of their own, far above that on registered memory.
    resource.setrlimit(resource.RLIMIT_NOFILE, (2200, 2200))
    hoarded = [send(offer(kind=MAPPING)) for _ in range(2047)]
    assert not any(status for _, status, *_ in hoarded)
    refused(errno.EBUSY, "too many files are mapped", offer(kind=MAPPING))
    assert send(offer(), memfd())[1] == 0


def hoard():
    """Holds all that a user may, until standard input ends."""
    memory = memfd()
    held = [send(offer(), memory) for _ in range(128)]
    assert all(status == 0 for _, status, _, _ in held)
    status, _, text = answer(connect())
    assert status == -errno.EBUSY and "128 for a user" in text
    assert hand_over(os.open(".vramfs/ctl", os.O_RDONLY), memory) == -errno.EBUSY
    print("full", flush=True)
    sys.stdin.read()


{case.__name__: case for case in (offers, transfers, connections, mappings, hoard)}[sys.argv[1]]()
