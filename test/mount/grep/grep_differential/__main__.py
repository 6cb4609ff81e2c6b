"""Holds vramctl grep, and the command file, against GNU grep on random files and command lines.

Run it in the root of a mount:  python3 grep_differential FIRST_SEED SEED_COUNT
"""

import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from queries import make_query
from texts import make_tree

QUERIES_PER_SEED = 20
VARIABLE_OPTIONS = {"GREP_COLORS": "--palette", "GREP_COLOR": "--palette-match"}
OUR_WARNINGS = re.compile(rb"grep: warning: \S+: a (byte order mark|carriage return) is part .*\n")


def run(command, query):
    """Returns the exit status, and output and messages in the order in which they came."""
    environment = {**os.environ, "LC_ALL": query.locale, **query.variables}
    environment["DEB_GREP_ENABLE_STRAY_BACKSLASH_WARN"] = "1"  # Debian's build is silent otherwise
    done = subprocess.run(
        command + query.words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode, OUR_WARNINGS.sub(b"", done.stdout)


def command_line(query):
    words = [f"--locale={query.locale}"]
    words += [f"{VARIABLE_OPTIONS[name]}={value}" for name, value in query.variables.items()]
    return shlex.join(words + [os.fsdecode(word) for word in query.words])


def ask_command_file(query):
    with open(".vramfs/grep", "r+b", buffering=0) as file:
        with suppress(OSError):  # the answer says why
            file.write(os.fsencode(command_line(query)) + b"\n")
        return OUR_WARNINGS.sub(b"", b"".join(iter(lambda: file.read(1 << 20), b"")))


def difference(ours, theirs):
    start = max(0, len(os.path.commonprefix([ours, theirs])) - 60)
    return f"from byte {start}\n  ours: {ours[start:][:200]}\n  GNU:  {theirs[start:][:200]}"


def disagreement(query, with_command_file):
    status, output = run(["grep"], query)
    our_status, our_output = run(["vramctl", "grep"], query)
    if our_output != output:
        return "vramctl differs " + difference(our_output, output)
    if our_status != status:
        return f"the exit status is {our_status}, not {status}"
    if with_command_file and (answer := ask_command_file(query)) != output:
        return "the command file differs " + difference(answer, output)
    return None


def check_seed(seed):
    """Returns how many queries failed. Their files are left in place."""
    rng = random.Random(seed)
    top = f"seed{seed}"
    texts = make_tree(rng, top)
    failures = 0
    for number in range(QUERIES_PER_SEED):
        query = make_query(rng, top, texts)
        if problem := disagreement(query, number % 3 == 0):
            print(f"seed {seed}: grep {command_line(query)}\n{problem}", flush=True)
            failures += 1
    if not failures:
        shutil.rmtree(top)
    return failures


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    sys.exit(1 if sum(map(check_seed, range(first, first + count))) else 0)
