"""The start-up hook of `vramctl run`. Python runs it at every start, so it is tiny: see hook.py."""

import os
import sys

_SourceFileLoader = type(globals()["__loader__"])
_PATCHED = ["safetensors", "torch"]
if os.environ.get("VRAMFS_RUN_SHARE"):
    _PATCHED += "torch._dynamo", "transformers.modeling_utils", "diffusers.models.modeling_utils"


def _patch(package: object) -> None:
    try:
        hook = type(sys)("vramfs_run_hook")
        _SourceFileLoader(hook.__name__, os.path.join(_folder, "hook.py")).exec_module(hook)
        hook.patch(package, _folder)
    except Exception:  # such as a Python that is too old, or has no ctypes: it only loads slower
        pass


class _Finder:
    searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        """Python holds its global import lock here, so any import could deadlock with a thread."""
        if name not in _PATCHED or self.searching:
            return None
        self.searching = True
        try:
            finders = (getattr(finder, "find_spec", None) for finder in sys.meta_path)
            spec = next(filter(None, (find(name, path, target) for find in finders if find)), None)
        finally:
            self.searching = False
        if spec and isinstance(spec.loader, _SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_patch(package: object) -> None:
                execute(package)
                _patch(package)

            spec.loader.exec_module = execute_and_patch
        return spec


_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]

# The user's own sitecustomize, which this one hid, takes over the name.
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _own)
