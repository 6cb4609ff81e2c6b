"""grep() and hash()."""

import errno
import hashlib
import os
import signal
from pathlib import Path

import vramfs
from support import Case

TEXT = "one\ntwo words\nTWO\0\ncafé\n".encode()
ODD = os.fsdecode(b"tree/odd \xff\n")


def setUpModule():
    os.mkdir("tree")
    Path("tree/text").write_bytes(TEXT)
    Path(ODD).write_bytes(b"two\n")


class Jobs(Case):
    def test_matches(self):
        self.assertEqual(
            vramfs.grep("two", Path("tree/text"), ignore_case=True),
            [("tree/text", 2, 4, b"two words"), ("tree/text", 3, 14, b"TWO\0")],
        )
        paths = {match.path for match in vramfs.grep("two", ["tree"], recursive=True)}
        self.assertEqual(paths, {"tree/text", ODD})
        self.assertEqual(vramfs.grep("two", []), [])

    def test_options(self):
        for pattern, options, numbers in (
            ("one|two", {}, []),
            ("one|two", {"extended": True}, [1, 2]),
            ("(?:one|two)(?!x)", {"perl": True}, [1, 2]),
            ("o.e", {"fixed": True}, []),
            ("o", {"invert": True}, [3, 4]),
            ("word", {"words": True}, []),
            ("...", {"whole_lines": True}, [1]),
            ("caf.$", {}, [4]),
            (b"caf.$", {}, []),
        ):
            found = vramfs.grep(pattern, "tree/text", **options)
            self.assertEqual([match.number for match in found], numbers, pattern)

    def test_digests(self):
        wanted = {"tree/text": TEXT, ODD: b"two\n"}
        self.assertEqual(
            vramfs.hash("tree", "sha256", recursive=True),
            {path: hashlib.sha256(data).hexdigest() for path, data in wanted.items()},
        )
        self.assertRegex(vramfs.hash("tree/text")["tree/text"], "^[0-9a-f]{16}$")

    def test_following_symlinks(self):
        os.mkdir("snapshot")
        os.symlink("../tree/text", "snapshot/link")
        self.assertEqual(vramfs.grep("one", "snapshot", recursive=True), [])
        self.assertEqual(vramfs.hash("snapshot", recursive=True), {})
        for recursive in True, False:
            options = {"recursive": recursive, "follow_symlinks": True}
            found = vramfs.grep("one", "snapshot", **options)
            self.assertEqual(found, [("snapshot/link", 1, 0, b"one")])
            found = vramfs.hash("snapshot", "md5", **options)
            self.assertEqual(found, {"snapshot/link": hashlib.md5(TEXT).hexdigest()})

    def test_ctrl_c_is_not_lost(self):
        Path("many").write_bytes(b"x\n" * 1_000_000)
        self.addCleanup(signal.signal, signal.SIGALRM, signal.getsignal(signal.SIGALRM))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(5):
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.005)
                vramfs.grep("x", "many")

    def test_failures(self):
        with self.assertRaisesRegex(OSError, "Unmatched") as caught:
            vramfs.grep("(", "tree/text", extended=True)
        self.assertEqual(caught.exception.errno, errno.EINVAL)
        self.assertRaisesRegex(FileNotFoundError, "absent", vramfs.hash, ["tree/text", "absent"])
        self.assertRaises(FileNotFoundError, vramfs.grep, "x", "/absent/file")
        self.assertRaises(IsADirectoryError, vramfs.grep, "x", "tree")
        self.assertRaisesRegex(OSError, "rot13", vramfs.hash, "tree/text", "rot13")
        self.assertRaisesRegex(ValueError, "NUL", vramfs.grep, "two\0", "tree/text")
