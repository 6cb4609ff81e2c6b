"""Types lines into a real shell, presses Tab after each, and prints what they have become.

press_tab.py bash|zsh SHARE LINE...       SHARE is the share folder of an installed tree
"""

import os
import pty
import shlex
import signal
import sys

# Ctrl-T prints the line between two control characters, and clears it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        r"""source SHARE/bash-completion/completions/vramctl
        show() { printf '\1\2%s\3' "$READLINE_LINE"; READLINE_LINE=; }
        bind -x '"\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        r"""fpath=(SHARE/zsh/site-functions $fpath); autoload compinit; compinit -u -D
        show() { printf '\1\2%s\3' "$BUFFER"; BUFFER=; }
        zle -N show; bindkey -e; bindkey '^T' show""",
    ),
}


def read_until(terminal, mark):
    seen = b""
    while not seen.endswith(mark):
        seen += os.read(terminal, 1)
    return seen[: -len(mark)]


def main(shell, share, *lines):
    command, setup = SHELLS[shell]
    pid, terminal = pty.fork()
    if not pid:
        os.execvpe(command[0], command, {"PATH": os.environ["PATH"], "TERM": "vt100", "HOME": "."})
    signal.alarm(120)
    setup = setup.replace("SHARE", shlex.quote(share)).replace("\n", ";")
    os.write(terminal, f"{setup}; PS1=rea''dy\n".encode())
    read_until(terminal, b"ready")
    for line in lines:
        os.write(terminal, f"{line}\t\x14".encode())
        read_until(terminal, b"\1\2")
        print(read_until(terminal, b"\3").decode())
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


main(*sys.argv[1:])
