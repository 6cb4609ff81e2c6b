"""Imports safetensors while another thread is importing json, which the hook needs too."""

import os
import sys
import threading
import time

started = threading.Event()


def pause_in_json(frame, event, argument):
    if frame.f_globals.get("__name__") == "json" and not started.is_set():
        started.set()
        time.sleep(0.2)


def import_json():
    sys.settrace(pause_in_json)
    __import__("json")


# The stand-in must not be the one to wait for json.
sys.modules["safetensors._native"] = native = type(sys)("safetensors._native")
native.safe_open = native.SafetensorError = object
for name in [name for name in sys.modules if name.partition(".")[0] == "json"]:
    del sys.modules[name]
threading.Thread(target=import_json).start()
started.wait()
watchdog = threading.Timer(20, os._exit, [3])
watchdog.start()
assert __import__("safetensors").safe_open is not object
watchdog.cancel()
