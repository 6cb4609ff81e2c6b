"""Random command lines for grep."""

import os
import zlib
from dataclasses import dataclass

from texts import ASCII, GNU_BUFFER, WIDE

ATOMS = [".", "[ab]", "[^a]", "[a-c]", "[[:upper:]]", "[[:digit:]]", "[[:alpha:]]", r"\w", r"\s"]
ANCHORS = [r"\<", r"\>", r"\b"]
GLOBS = ["*.log", "*.txt", "a.log", "d", "[a-c].*", "? 'q'.txt", "sub/*", "*/b.txt", "*"]
DIRECTORY_GLOBS = ["sub", "deep/", "o*", "sub/deep", "*"]
PALETTES = ["sl=1:cx=2", "mt=4:rv:sl=7:ne", "ms=:mc=33:cx=2", "fn=:se=1;2:ln=5:bn=6", "sl=1:x:cx=z"]


@dataclass
class Query:
    words: list
    locale: str
    variables: dict


def literal(rng):
    return "".join(rng.choices(ASCII * 2 + WIDE, k=rng.choice([1, 1, 2, 2, 3])))


def expression(rng, mark, depth=0):
    """`mark` goes before an operator: a backslash in a basic expression, else nothing."""
    parts = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.random()
        if kind < 0.15 and depth < 1:
            choices = [expression(rng, mark, depth + 1) for _ in range(rng.randint(1, 2))]
            part = f"{mark}(" + f"{mark}|".join(choices) + f"{mark})"
        else:
            part = rng.choice(ATOMS) if kind < 0.5 else literal(rng)
        if rng.random() < 0.25:
            part += rng.choice(["*", f"{mark}+", f"{mark}?", f"{mark}{{1,2{mark}}}"])
        parts.append(part)
    return "".join(parts)


def pattern(rng, syntax):
    mark = "" if syntax == "-E" else "\\"
    kind = rng.random()
    if kind < 0.04:
        return ""
    if syntax == "-F" or kind < 0.25:
        return literal(rng)
    if kind < 0.35:
        return f"{mark}({rng.choice(['[ab]', 'ab', '[a-c]'])}{mark})" + rng.choice([r"\1", r" \1"])
    if kind < 0.42:
        return rng.choice(ANCHORS) + rng.choice(["a", "foo", "ab"]) + rng.choice(ANCHORS + [""])
    return "^" * (rng.random() < 0.15) + expression(rng, mark) + "$" * (rng.random() < 0.15)


def pattern_words(rng, top, options):
    syntax = rng.choice(["-G", "-E", "-F"])
    patterns = [pattern(rng, syntax) for _ in range(rng.choice([1, 1, 1, 2, 4]))]
    if "-w" in options and len(patterns) > 1:  # a fault of GNU grep's; see conformance.md
        patterns = [text or "a" for text in patterns]
    if rng.random() < 0.85:
        return [syntax] + [word for text in patterns for word in ("-e", text)]
    text = rng.choice(["\n", "\n", "\r\n"]).join(patterns) + rng.choice(["", "\n"])
    contents = rng.choice([text, text, text, "\ufeff" + text, ""]).encode()
    path = f"{top}.patterns{zlib.crc32(contents)}"
    with open(path, "wb") as file:
        file.write(contents)
    return [syntax, "-f", path]


def some(rng, chance, *choices):
    return [rng.choice(choices)] if rng.random() < chance else []


def context_words(rng):
    words = []
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        words.append(rng.choice(["-A", "-B", "-C", "-"]) + str(rng.choice([0, 1, 1, 2, 3, 12])))
    return words + some(rng, 0.1, "--no-group-separator", "--group-separator=", "--group-sep=##")


def option_words(rng):
    return (
        some(rng, 0.25, "-i", "-y", "--ignore-case")
        + some(rng, 0.03, "--no-ignore-case")
        + some(rng, 0.25, "-v")
        + some(rng, 0.15, "-w")
        + some(rng, 0.08, "-x")
        + some(rng, 0.3, "-c", "-c", "-l", "-L", "-q", "-cl")
        + some(rng, 0.5, "-n", "-b", "-nb")
        + some(rng, 0.2, "-o")
        + some(rng, 0.2, "-h", "-H")
        + some(rng, 0.2, "-m0", "-m1", "-m2", "-m5", "--max-count=3000")
        + some(rng, 0.3, "-a", "-a", "-I", "--binary-files=without-match", "--binary-files=binary")
        + some(rng, 0.1, "-Z")
        + some(rng, 0.1, "-s", "-U", "--line-buffered")
        + some(rng, 0.25, "--color=always", "--color=always", "--colour=yes", "--color")
    )


def path_words(rng, top, texts):
    """Also returns the files that may be read."""
    if rng.random() < 0.75:
        chosen = rng.sample(texts, rng.choice([1, 1, 2, 3]))
        words = [text.name for text in chosen] + some(rng, 0.1, f"{top}/gone", f"{top}/sub")
        return words + some(rng, 0.05, "-dskip"), chosen
    words = [rng.choice(["-r", "--directories=recurse", "-R"]), rng.choice([top, f"./{top}/"])]
    words += some(rng, 0.4, f"{top}/sub", f"{top}/sub/deep", texts[0].name, texts[2].name)
    for _ in range(rng.randrange(4)):
        words.append(rng.choice(["--include=", "--exclude="]) + rng.choice(GLOBS))
    return words + some(rng, 0.3, *(f"--exclude-dir={glob}" for glob in DIRECTORY_GLOBS)), texts


def make_query(rng, top, texts):
    locale = rng.choice(["C", "C.UTF-8"])
    paths, read = path_words(rng, top, texts)
    options = option_words(rng)
    if "-x" in options and "-w" in options:  # a fault of GNU grep's; see conformance.md
        options = [word for word in options if not word.startswith(("-o", "--colo"))]
    large = [text for text in read if text.size > GNU_BUFFER]
    # Around a line that it holds back, GNU grep's context depends on where its buffers end.
    if locale == "C" or "-a" in options or not any(text.broken for text in large):
        options += context_words(rng)
    if not large:
        options += some(rng, 0.15, "-z")
    rng.shuffle(options)
    # GNU grep can take hours to try an expression at each place of a very long line.
    if any(text.longest_line > GNU_BUFFER for text in read):
        patterns = ["-F", "-e", literal(rng)]
    else:
        patterns = pattern_words(rng, top, options)
    variables = {"GREP_COLORS": palette for palette in some(rng, 0.5, *PALETTES)}
    variables.update({"GREP_COLOR": color for color in some(rng, 0.1, "1;32", "bad")})
    return Query([os.fsencode(word) for word in options + patterns + paths], locale, variables)
