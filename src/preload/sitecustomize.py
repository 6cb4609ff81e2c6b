"""The start-up hook of `vramctl run`. Python runs it at every start, so it is tiny: see hook.py."""

import os
import sys

_SourceFileLoader = type(globals()["__loader__"])


# For each module that may be patched, the files here that do it, and whether only for --share.
_PATCHERS = {
    "safetensors": [("hook", False)],
    "torch": [("hook", False), ("sharing", True)],
    "torch._dynamo": [("sharing", True)],
    "transformers.modeling_utils": [("sharing", True)],
    "diffusers.models.modeling_utils": [("sharing", True)],
}


def _patch(name: str, module: object) -> None:
    for file, for_sharing in _PATCHERS[name]:
        if for_sharing and not os.environ.get("VRAMFS_RUN_SHARE"):
            continue
        try:
            patcher = type(sys)("vramfs_run_" + file)
            path = os.path.join(_folder, file + ".py")
            _SourceFileLoader(patcher.__name__, path).exec_module(patcher)
            patcher.patch(module)
        except Exception as error:  # such as a Python that is too old, or has no ctypes
            if for_sharing:  # otherwise it only loads slower
                print("vramctl run: nothing is shared: " + str(error), file=sys.stderr)


class _Finder:
    searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        """Python holds its global import lock here, so any import could deadlock with a thread."""
        if name not in _PATCHERS or self.searching:
            return None
        self.searching = True
        try:
            finders = (getattr(finder, "find_spec", None) for finder in sys.meta_path)
            spec = next(filter(None, (find(name, path, target) for find in finders if find)), None)
        finally:
            self.searching = False
        if spec and isinstance(spec.loader, _SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_patch(module: object) -> None:
                execute(module)
                _patch(name, module)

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
