"""The build backend (PEP 517) that the pyproject.toml at the repository's root names.

It runs setuptools in this folder. It writes the source distribution itself, because that needs the
library's C sources, and setuptools takes no file from outside the project's folder.
"""

from __future__ import annotations

import os
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from setuptools import build_meta

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent

# What building a wheel needs, as patterns from the root.
SDIST_FILES = [
    "LICENSE",
    "Makefile",
    "pyproject.toml",
    "docs/python.md",
    "include/**/*.h",
    "python/LICENSE",
    "python/pyproject.toml",
    "python/**/*.py",
    "python/vramfs/py.typed",
    "src/**/*.[ch]",
]


def _in_this_folder(hook: Callable[..., str]) -> Callable[..., str]:
    """Wraps a hook of setuptools whose first argument is the directory for its output."""

    def run(directory: str, *arguments: Any, **keywords: Any) -> str:
        directory, before = os.path.abspath(directory), os.getcwd()
        os.chdir(HERE)
        try:
            return hook(directory, *arguments, **keywords)
        finally:
            os.chdir(before)

    return run


prepare_metadata_for_build_wheel = _in_this_folder(build_meta.prepare_metadata_for_build_wheel)
build_wheel = _in_this_folder(build_meta.build_wheel)
build_editable = _in_this_folder(build_meta.build_editable)


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    os.makedirs(sdist_directory, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        dist_info = prepare_metadata_for_build_wheel(scratch, config_settings)
        name = dist_info.removesuffix(".dist-info")
        archive = Path(sdist_directory, f"{name}.tar.gz")
        with tarfile.open(archive, "w:gz", dereference=True) as tar:
            tar.add(Path(scratch, dist_info, "METADATA"), f"{name}/PKG-INFO")
            for file in sorted(file for pattern in SDIST_FILES for file in ROOT.glob(pattern)):
                tar.add(file, f"{name}/{file.relative_to(ROOT)}")
    return archive.name
