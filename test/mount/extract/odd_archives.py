"""Writes into the current directory the archives that common tools will not make."""

import io
import sys
import tarfile
import zipfile


def tar(path, *members):
    """A member is a name, and the fields that differ from a small file's."""
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        for name, fields in members:
            info = tarfile.TarInfo(name)
            for key, value in fields.items():
                setattr(info, key, value)
            body = b"body\n" if info.isreg() else b""
            info.size = len(body)
            archive.addfile(info, io.BytesIO(body))


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def hard_link(target):
    return {"type": tarfile.LNKTYPE, "linkname": target}


def unflagged_zip(path, system, members):
    """zipfile flags any name that is not ASCII as UTF-8, so others are patched in afterwards."""
    stand_ins = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, attributes, body in members:
            if isinstance(name, bytes):
                stand_in = chr(ord("P") + len(stand_ins)) * len(name)
                stand_ins[stand_in.encode()], name = name, stand_in
            info = zipfile.ZipInfo(name, (2020, 2, 3, 4, 5, 6))
            info.create_system, info.external_attr = system, attributes
            archive.writestr(info, body, zipfile.ZIP_DEFLATED)
    with open(path, "r+b") as file:
        data = file.read()
        for stand_in, name in stand_ins.items():
            data = data.replace(stand_in, name)
        file.seek(0)
        file.write(data)


outside = sys.argv[1]
directory = {"type": tarfile.DIRTYPE, "mode": 0o755}
tar(
    "leaving.tar",
    ("../outside/dots", {}),
    ("a/../../outside/dots", {}),
    (outside + "/absolute", {}),
    ("link", symlink("../outside")),
    ("link/through", {}),
    ("planted/through", {}),
    ("hard", hard_link("../outside/secret")),
    ("hard2", hard_link("link/secret")),
    ("hard3", hard_link(outside + "/secret")),
    ("over", symlink("../outside/secret")),
    ("over", {}),
    ("swapped", {**directory, "mode": 0o777}),
    ("swapped", symlink("../outside")),
    ("last", {}),
)
tar("control.tar", (".vramfs/jobs/pending/a.json", {}), (".vramfs", {}), ("last", {}))
tar(
    "privileged.tar",
    ("setuid", {"mode": 0o6755, "uid": 0, "gid": 0}),
    ("staff", {"mode": 0o2755, "uid": 0, "gid": 61100}),
    ("labelled", {"pax_headers": {"SCHILY.xattr.trusted.a": "1", "SCHILY.xattr.user.b": "2"}}),
    ("device", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}),
    ("shut", {**directory, "mode": 0o500}),
    ("shut/inside", {"mode": 0o400}),
)
tar("replacing.tar", ("a", {}), ("a", directory), ("a/b", {}), ("c", directory), ("c", {}))
with open("withdrawn.tar", "wb") as file:
    for path, body in ("global", b"body\n"), ("", b"other\n"):
        info = tarfile.TarInfo("own")
        info.size = len(body)
        file.write(tarfile.TarInfo.create_pax_global_header({"path": path}))
        file.write(info.tobuf(tarfile.USTAR_FORMAT) + body.ljust(512, b"\0"))
    file.write(bytes(1024))
tar("revisited.tar", ("d", {**directory, "mtime": 1000}), ("other", {}), ("d/late", {}))
tar("many.tar", *((f"d{i % 7}/f{i}", {"mtime": 1.5}) for i in range(9000)))
tar("deep.tar", ("d/" * 5000 + "f", {}))
tar("endless.tar", ("d/" * 40000 + "f", {}), ("last", {}))
tar("xattrs.tar", ("f", {"pax_headers": {f"SCHILY.xattr.a.{i:0200}": "" for i in range(700)}}))
acl = "user::rw-,group::r--,mask::rw-,other::---," + ",".join(f"u:{i}:rw-" for i in range(9000))
tar("acl.tar", ("f", {"mode": 0o660, "pax_headers": {"SCHILY.acl.access": acl}}))
acl = "user::rw-,user:no-such-user:rw-,group::r--,mask::rw-,other::---"
tar("acl-name.tar", ("f", {"mode": 0o660, "pax_headers": {"SCHILY.acl.access": acl}}))
unflagged_zip(
    "windows.zip",
    0,
    [
        (b"Docs\\empty\\", 0x10, ""),
        (b"Docs\\caf\x82.txt", 0x20, "cp437"),
        ("Docs\\日本.txt", 0x20, "utf-8"),
        ("Docs/read only.txt", 0x21, "slash"),
    ],
)
unflagged_zip(
    "macos.zip",
    3,
    [
        (b"Photos/cafe\xcc\x81", 0o100755 << 16, "decomposed"),
        (b"__MACOSX/Photos/._cafe\xcc\x81", 0o100644 << 16, "\0\5\x16\7"),
    ],
)
with zipfile.ZipFile("leaving.zip", "w") as leaving:
    for entry in ("../outside/dots", "..\\outside\\dots", outside + "/absolute", "last"):
        info = zipfile.ZipInfo(entry)
        info.create_system = 0
        leaving.writestr(info, "body\n")
