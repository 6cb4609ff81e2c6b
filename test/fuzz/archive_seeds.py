#!/usr/bin/env python3
"""Writes the seeds of archive.c into a directory. That target mends the sums of indexes."""
import io
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ACL = "user::rw-,user:bob:r--:1000,g:7:rwx\t#effective:r--,group::r--,mask::r--,other::---"
TEXT = b"a line that repeats\n" * 9


def tar(form, name, headers=None, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    start = tarfile.TarInfo.create_pax_global_header(headers) if headers else b""
    return start + member.tobuf(form) + b"x" * member.size + bytes(-member.size % 512 + 1024)


def sparse(size, *runs):
    keys = ["major=1", "minor=0", "name=s", f"realsize={size}"]
    lines = [f"GNU.sparse.{key}" for key in keys]
    lines += [f"size={512 + sum(length for _, length in runs)}", "", len(runs), *sum(runs, ())]
    return b"p" + "".join(f"{line}\n" for line in lines).encode()


def index(sizes, plain_bytes, wrap=bytes):
    footer = struct.pack("<QQII8s", len(sizes), plain_bytes, 0, 1, b"vramfsIX")
    return wrap(struct.pack(f"<{len(sizes)}I", *sizes)) + wrap(footer)


def gzip_member(load):
    head = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff" + struct.pack("<H2sH", len(load) + 4, b"VI", len(load))
    return head + load + b"\3" + bytes(9)


def lz4(*options):
    return subprocess.check_output(["lz4", "-c", *options], input=TEXT)


def our_lz4():
    frame = lz4("-B4", "-BX", "--no-frame-crc")
    table = index(struct.unpack_from("<I", frame, 7), len(TEXT))
    return frame + struct.pack("<5I", 0x184D2A57, 4, 0, 0x184D2A56, len(table)) + table


def small_zip(comment=b""):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = comment
        member = zipfile.ZipInfo("file")
        member.extra = struct.pack("<HHBI", 0x5455, 5, 1, 10**9)
        archive.writestr(member, "text")
        archive.writestr(zipfile.ZipInfo("dir/"), "")
    return out.getvalue()


SEEDS = {
    "ustar": b"t" + tar(tarfile.USTAR_FORMAT, "d" * 90 + "/" + "f" * 90, size=5),
    "device": b"t" + tar(tarfile.GNU_FORMAT, "tty", type=b"3", devmajor=4, uid=2**31, mtime=-1),
    "long-names": b"t" + tar(tarfile.GNU_FORMAT, "n" * 101, type=b"2", linkname="t" * 101),
    "image": b"T" + tar(tarfile.PAX_FORMAT, "./é", {"VRAMFS.version": "1"}, mtime=1.5, size=1),
    "pax": b"ppath=a/\nlinkpath=b\nuid=1\ngid=2\nmtime=-1.25\natime=3\nSCHILY.xattr.user.%3D=v\n\n",
    "pax-acl": f"pSCHILY.acl.access={ACL}\nSCHILY.acl.default=u::r,g::r,o::r\n\nbody".encode(),
    "sparse": sparse(100, (0, 1), (50, 2), (100, 0)),
    "sparse-past-end": sparse(100, (99, 2)),
    "sparse-overlap": sparse(100, (0, 2), (1, 2)),
    "sparse-largest": sparse(2**63 - 1, (2**63 - 2, 1)),
    "acl": b"a" + ACL.encode(),
    "zip": b"z" + small_zip(b"comment"),
    "zip-prefix": b"z#!/bin/sh\n" + small_zip() + b"trailing",
    "zip-index": b"i" + bytes(9) + index([4, 5], 70000),
    "gzip-index": b"g\x1f\x8b\x08\0\0\0\0\0\x04\x03" + bytes(13) + index([3], 1, gzip_member),
    "seek-table": b"s"
    + bytes(6)
    + struct.pack("<9IBI", 0x184D2A5E, 33, 1, 65536, 2, 65536, 3, 9, 3, 0, 0x8F92EAB1),
    "lz4": b"l" + lz4("-B4"),
    "lz4-block-sums": b"l" + lz4("-B5", "-BX"),
    "lz4-index": b"l" + our_lz4(),
}
zipfile.ZIP64_LIMIT = 1
SEEDS["zip64"] = b"z" + small_zip()

for seed, contents in SEEDS.items():
    Path(sys.argv[1], seed).write_bytes(contents)
