"""Writes into the current directory zips as other systems and other programs lay them out."""

import io
import struct
import zipfile
import zlib

FAT, AMIGA, UNIX, NTFS, BEOS = 0, 1, 3, 11, 16


def member(name, body=b"body\n", system=UNIX, attributes=0o100644 << 16, **more):
    return {"name": name, "body": body, "system": system, "attributes": attributes, **more}


def dos(name, attributes=0x20, body=b"body\n", **more):
    return member(name, body, FAT, attributes, **more)


def build(*members, repeats=1):
    data = directory = b""
    for m in members:
        name, extra, stream = m["name"], m.get("extra", b""), m.get("stream", m["body"])
        sizes = zlib.crc32(m["body"]), len(stream), len(m["body"]), len(name), len(extra)
        shared = struct.pack("<5H3I2H", 21, 0, m.get("method", 0), 0, 0x5021, *sizes)
        rest = struct.pack("<3H2I", 0, 0, 0, m["attributes"], len(data))
        directory += (b"PK\1\2" + bytes([30, m["system"]]) + shared + rest + name + extra) * repeats
        data += b"PK\3\4" + shared + name + extra + stream
    count = len(members) * repeats
    end = struct.pack("<4H2IH", 0, 0, count, count, len(directory), len(data), 0)
    return data + directory + b"PK\5\6" + end


def write(path, data):
    with open(path, "wb") as file:
        file.write(data)


def field(kind, contents):
    return struct.pack("<2H", kind, len(contents)) + contents


def unicode_path(old, new):
    return field(0x7075, struct.pack("<BI", 1, zlib.crc32(old)) + new.encode())


def deflate64():
    """A stored block, and a match that is longer and further back than Deflate allows."""
    start = bytes(i * i % 251 for i in range(40000))
    head = b"\0" + struct.pack("<2H", len(start), len(start) ^ 0xFFFF) + start
    length, distance = format(35000 - 3, "016b"), format(40000 - 32769, "014b")
    bits = "110" + "11000101" + length[::-1] + "11110" + distance[::-1] + "0000000"
    stream = head + int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
    return member(b"far", start + start[:35000], method=9, stream=stream)


class Pipe(io.BytesIO):
    """zipfile then puts each member's sizes after its data."""

    def seek(self, *_):
        raise OSError


def holding_jar(out):
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("first", "body\n")
        archive.writestr("lib.jar", JAR)
        archive.writestr("last", "x" * 1000)
    return out.getvalue()


JAR = build(member(b"inner"))
for label, whole in ("sized", holding_jar(io.BytesIO())), ("streamed", holding_jar(Pipe())):
    end_of_jar = whole.index(JAR) + len(JAR)
    write(f"{label}.zip", whole)
    write(f"cut-{label}-at.zip", whole[:end_of_jar])
    write(f"cut-{label}-after.zip", whole[: end_of_jar + 500])
    write(f"cut-{label}-launcher.zip", b"#!/bin/sh\n" + whole[: end_of_jar + 500])
write("overlapping.zip", build(member(b"a"), repeats=2))
write(
    "modes.zip",
    build(
        *(member(b"type%o" % t, attributes=(t << 12 | 0o640) << 16) for t in (0, 1, 2, 4, 6, 12)),
        member(b"file-as-directory/", b"", attributes=0o100750 << 16),
        member(b"setuid", attributes=0o106755 << 16),
        member(b"link", b"setuid", attributes=0o120777 << 16),
        member(b"empty-link", b"", attributes=0o120755 << 16),
        member(b"asi", attributes=0, extra=field(0x756E, struct.pack("<IH8x", 0, 0o100751))),
        member(b"beos", system=BEOS, attributes=0o100711 << 16),
        member(b"beos-link", b"beos", system=BEOS, attributes=0o120777 << 16),
        member(b"amiga", system=AMIGA, attributes=0o12 << 16),
        member(b"ntfs", system=NTFS, attributes=0o120777 << 16 | 1),
        dos(b"pkzip", 0o100600 << 16),
        dos(b"disagreeing", 0o100600 << 16 | 1),
        dos(b"LABEL", 0x08, b""),
        dos(b"folder\\", 0x10, b""),
        dos(b"folder\\file"),
    ),
)
write("twofold.zip", build(dos(b"a"), dos(b"a/", 0x10, b""), dos(b"b/", 0x10, b""), dos(b"b")))
write("slashless.zip", build(dos(b"folder", 0x10, b""), dos(b"folder/file")))
for encoding, path in (
    ("cp932", "ｱ\\表示\\ソフト.txt"),
    ("cp950", "功能/許可.txt"),
    ("cp936", "目录\\乗.txt"),
    ("cp437", "café\\menu.txt"),
    ("cp866", "Папка\\отчет.txt"),
):
    write(f"{encoding}.zip", build(dos(path.encode(encoding))))
write(
    "unicode-path.zip",
    build(
        dos(b"\x95\\", extra=unicode_path(b"\x95\\", "表")),
        dos(b"renamed", extra=unicode_path(b"before", "stale")),
    ),
)
far = deflate64()
write("deflate64.zip", build(member(b"first"), far, member(b"last")))
write("deflate64-cut.zip", build(far | {"stream": far["stream"][:-3]}))
write("deflate64-long.zip", build(far | {"body": far["body"][:-1]}))
write("deflate64-short.zip", build(far | {"body": far["body"] + b"x"}))
write("imploded.zip", build(member(b"old", method=6)))
with zipfile.ZipFile("methods.zip", "w") as methods:
    methods.writestr("bzip2", "body\n", zipfile.ZIP_BZIP2)
    methods.writestr("lzma", "body\n", zipfile.ZIP_LZMA)
