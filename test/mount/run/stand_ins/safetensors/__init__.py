"""Behaves as safetensors 0.8 does for torch, and has the version that $STAND_IN_VERSION gives."""

import os

from ._native import SafetensorError, safe_open  # noqa: F401

__version__ = os.environ.get("STAND_IN_VERSION", "0.8.0")
