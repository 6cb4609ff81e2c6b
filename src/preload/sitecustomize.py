"""The start-up hook of `vramctl run`. Python runs it at every start, so it is tiny: see hook.py."""

import os
import sys


class _Finder:
    def __init__(self, hook: str) -> None:
        self.hook, self.searching = hook, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in ("safetensors", "torch") or self.searching:
            return None
        import importlib.util

        self.searching = True
        try:
            spec = importlib.util.spec_from_file_location("vramfs_run_hook", self.hook)
            assert spec and spec.loader
            hook = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(hook)
            return hook.find_spec(name)
        finally:
            self.searching = False


_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
sys.meta_path.insert(0, _Finder(os.path.join(_folder, "hook.py")))  # type: ignore[arg-type]

# The user's own sitecustomize, which this one hid, takes over the name.
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _own)
