"""The Python start-up hook of `vramctl run`, which puts this file's folder on PYTHONPATH.

For a CUDA device, safetensors 0.8 copies each tensor into pinned memory first, which hides the file
from the preloaded library. This has it map the tensor instead and copy from there, as earlier
versions do by themselves. Python runs this file at every start, so it imports nothing that is not
loaded already.
"""

import os
import sys


class _Finder:
    """Waits for the import of safetensors, and then patches it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "safetensors" or self.searching:
            return None
        import importlib.util

        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            execute = spec.loader.exec_module
            setattr(
                spec.loader, "exec_module", lambda module: (execute(module), self.patch(module))
            )
        return spec

    def patch(self, safetensors: object) -> None:
        import runpy

        runpy.run_path(os.path.join(self.folder, "patch_safetensors.py"))["patch"](safetensors)


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    sys.meta_path.insert(0, _Finder(folder))  # type: ignore[arg-type]
    # The user's own sitecustomize, which this one hid, takes over the name.
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


_start()
