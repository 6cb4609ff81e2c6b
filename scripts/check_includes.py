"""Holds each #include under src/ against the graph in src/includes.txt."""

import graphlib
import re
import sys
from pathlib import Path, PurePosixPath

SOURCES = Path(__file__).resolve().parent.parent / "src"
SYSTEM_HEADERS = {"<CL>": r"(CL|OpenCL)/", "<fuse>": r"(linux/)?fuse(_\w+)?\.h|fuse3/"}

Graph = dict[str, list[str]]


def read_graph() -> Graph:
    text = (SOURCES / "includes.txt").read_text(encoding="utf-8")
    return {name: rest.split() for name, rest in re.findall(r"^([\w/*]+):(.*)", text, re.M)}


def locate(graph: Graph, path: PurePosixPath) -> tuple[str, list[str]]:
    """The folder that a file counts as part of, and what that folder may include."""
    for folder in path.parents:
        for row in str(folder), f"{folder.parent}/*":
            if row in graph:
                return str(folder), graph[row]
    return str(path.parent), []


def target_of(graph: Graph, header: str) -> str | None:
    """What the graph calls a header, or None if any folder may include it."""
    for name, pattern in SYSTEM_HEADERS.items():
        if re.match(pattern, header):
            return name
    if ".." in PurePosixPath(header).parts:
        return "a relative path"
    return locate(graph, PurePosixPath(header))[0] if (SOURCES / header).exists() else None


def main() -> int:
    graph = read_graph()
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError
    faults = 0
    for file in sorted(SOURCES.rglob("*.[ch]")):
        folder, allowed = locate(graph, PurePosixPath(file.relative_to(SOURCES)))
        text = file.read_text(encoding="utf-8")
        for header in re.findall(r'^#\s*include\s+[<"]([^>"]+)', text, re.M):
            target = target_of(graph, header)
            if target not in (None, folder, *allowed):
                print(f"{file.relative_to(SOURCES.parent)}: {folder} may not include {header}")
                faults += 1
    return 1 if faults else 0


sys.exit(main())
