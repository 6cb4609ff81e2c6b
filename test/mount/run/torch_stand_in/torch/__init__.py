"""As much of torch 2 as the hook touches, with the version that $STAND_IN_VERSION gives."""

import os
from types import SimpleNamespace

from . import serialization  # noqa: F401
from .serialization import load  # noqa: F401

__version__ = os.environ["STAND_IN_VERSION"]


class device:
    def __init__(self, name):
        self.name = name

    def __str__(self):
        return self.name


class Tensor:
    def to(self):
        pass

    def cuda(self):
        pass


lazy = SimpleNamespace(UninitializedTensorMixin=SimpleNamespace(_allowed_methods=[]))
nn = SimpleNamespace(Parameter=Tensor, parameter=lazy)
cuda = SimpleNamespace(empty_cache=lambda: None, memory=SimpleNamespace())

stock_to = Tensor.to
