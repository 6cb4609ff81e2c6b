"""Compiles libvramfs into the Python package. pyproject.toml has the rest."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent.parent
SONAME = "libvramfs.so.0"


def version() -> str:
    header = (ROOT / "src/base/base.h").read_text(encoding="utf-8")
    return str(re.findall(r'#define VRAMFS_VERSION "(.+)"', header)[0])


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        package = Path(self.build_lib, "vramfs")
        package.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as build:
            jobs = f"-j{os.cpu_count() or 1}"
            subprocess.run(["make", "-C", ROOT, jobs, "library", f"BUILD={build}"], check=True)
            shutil.copy(Path(build, "lib", SONAME), package)


class PlatformDistribution(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        """The library binds the wheel to this platform."""
        return True


# By default setuptools works in the checkout, and packages whatever an earlier build left there.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=version(),
        # pyproject.toml may not name a file outside this folder.
        long_description=(ROOT / "docs/python.md").read_text(encoding="utf-8"),
        long_description_content_type="text/markdown",
        distclass=PlatformDistribution,
        cmdclass={"build_py": BuildWithLibrary},
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
