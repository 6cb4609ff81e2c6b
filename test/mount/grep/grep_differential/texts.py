"""Random files, written so that they lie scattered on the device."""

import os
from dataclasses import dataclass

CHUNK = 65536

# GNU grep looks for a NUL, and keeps context, one buffer at a time. None is smaller than this.
GNU_BUFFER = 32768

ASCII = ["a", "b", "c", "ab", "abc", "A", "B", "foo", "Foo", "_", "1", "42", " ", " ", ".", "-"]
WIDE = ["é", "É", "ß", "日本", "語", "ログ", "　", "😀"]
BROKEN = [b"\xff", b"\xc3", b"\xe6\x97", b"\x80", b"\xc0\xaf"]
SYMLINKS = [
    ("link.txt", "a.log"),
    ("sub/over", "../other"),
    ("sub/deep/up", ".."),
    ("other/dangling.log", "gone"),
    ("self", "self"),
]


@dataclass
class Text:
    name: str
    size: int
    broken: bool  # has bytes that are not UTF-8
    longest_line: int


def random_lines(rng, broken):
    words = [word.encode() for word in ASCII + WIDE * rng.randrange(2)]
    mean = rng.choice([1, 3, 3, 10, 10, 60])
    lines = []
    for _ in range(200):
        line = rng.choices(words, k=int(rng.expovariate(1 / mean)))
        if broken and rng.random() < 0.15:
            line.insert(rng.randint(0, len(line)), rng.choice(BROKEN))
        lines.append(b"".join(line))
    return lines


def random_body(rng, size, broken):
    lines = random_lines(rng, broken)
    ends = rng.choice([[b"\n"]] * 5 + [[b"\r\n"], [b"\n", b"\n", b"\0"], [b"\n"] + [b" "] * 30])
    filler = rng.choice([0, 0, 40, 700]) if size > GNU_BUFFER else 0
    body = bytearray(b"\xef\xbb\xbf" if rng.random() < 0.1 else b"")
    while len(body) < size:
        body += rng.choice(lines) + rng.choice(ends)
        body += b"zzzzzzzzzzzzzzzzzzzzzz\n" * rng.randint(0, filler)
    if size > CHUNK and rng.random() < 0.15:
        at = body.rfind(b"\n", 0, rng.randrange(size)) + 1
        body[at:at] = b"z" * rng.choice([CHUNK, 600_000])
    return body[:-1] if rng.random() < 0.3 else body


def add_hole(rng, body):
    at = rng.randint(0, len(body))
    body[at:at] = bytes(rng.choice([1, 100, 3 * CHUNK]))


def write_scattered(rng, path, body):
    """Chunks go out in a random order, and those of nothing but zeros become holes."""
    starts = list(range(0, len(body), CHUNK))
    rng.shuffle(starts)
    with open(path, "wb", buffering=0) as file:
        for start in starts:
            end = start + CHUNK
            os.pwrite(file.fileno(), body[start:end].rstrip(b"\0"), start)
        file.truncate(len(body))


def make_text(rng, name):
    size = rng.choice([0, 10, 100, 100, 1000, 1000, 5000, CHUNK, 3 * CHUNK, 40 * CHUNK])
    broken = rng.random() < 0.25
    body = random_body(rng, size, broken)
    if rng.random() < 0.12:
        add_hole(rng, body)
        broken = True  # the hole may cut a character
    if body.find(0) >= GNU_BUFFER:
        body.insert(0, 0)
    os.makedirs(os.path.dirname(name), exist_ok=True)
    write_scattered(rng, name, body)
    return Text(name, len(body), broken, max(map(len, body.split(b"\n"))))


def make_tree(rng, top):
    names = ["a.log", "b.txt", "sub/c.log", "sub/é 'q'.txt", "sub/deep/d", "other/e.log"]
    texts = [make_text(rng, f"{top}/{name}") for name in names]
    for name, target in rng.sample(SYMLINKS, rng.randrange(len(SYMLINKS))):
        os.symlink(target, f"{top}/{name}")
    return texts
