"""Lets a torch that has no CUDA use the mock's memory, which is the host's, as a GPU's."""

import ctypes

import torch

_stock_to, _stock_empty = torch.Tensor.to, torch.empty


def _as_tensor(span, device):
    interface = span.__cuda_array_interface__
    assert str(device) in ("cuda", "cuda:0") and not interface["data"][1], "torch would refuse it"
    array = (ctypes.c_ubyte * interface["shape"][0]).from_address(interface["data"][0])
    array.owner = span
    return torch.frombuffer(array, dtype=torch.uint8)


def _to(tensor, /, *args, copy=False, **options):
    device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **options)
    if device is None or device.type != "cuda":
        return _stock_to(tensor, *args, copy=copy, **options)
    return _stock_to(tensor, dtype or tensor.dtype, copy=True, memory_format=memory_format)


def _empty(*args, device=None, **options):
    return _stock_empty(*args, device="cpu" if "cuda" in str(device) else device, **options)


def install():
    torch.as_tensor, torch.empty, torch.Tensor.to = _as_tensor, _empty, _to
    torch.Tensor.cuda = lambda tensor, device=None, non_blocking=False: _to(tensor, "cuda")
    torch.cuda.current_device = lambda: 0
