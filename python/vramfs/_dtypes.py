"""The element types of the safetensors format."""

from __future__ import annotations

from typing import NamedTuple


class Dtype(NamedTuple):
    bits: int
    torch_name: str | None
    packed: int = 1  # how many of the format's elements make one of torch's, along the last axis


DTYPES = {
    "BOOL": Dtype(8, "bool"),
    "U8": Dtype(8, "uint8"),
    "U16": Dtype(16, "uint16"),
    "U32": Dtype(32, "uint32"),
    "U64": Dtype(64, "uint64"),
    "I8": Dtype(8, "int8"),
    "I16": Dtype(16, "int16"),
    "I32": Dtype(32, "int32"),
    "I64": Dtype(64, "int64"),
    "F4": Dtype(4, "float4_e2m1fn_x2", packed=2),
    "F6_E2M3": Dtype(6, None),
    "F6_E3M2": Dtype(6, None),
    "F8_E4M3": Dtype(8, "float8_e4m3fn"),
    "F8_E4M3FNUZ": Dtype(8, "float8_e4m3fnuz"),
    "F8_E5M2": Dtype(8, "float8_e5m2"),
    "F8_E5M2FNUZ": Dtype(8, "float8_e5m2fnuz"),
    "F8_E8M0": Dtype(8, "float8_e8m0fnu"),
    "F16": Dtype(16, "float16"),
    "BF16": Dtype(16, "bfloat16"),
    "F32": Dtype(32, "float32"),
    "F64": Dtype(64, "float64"),
    "C64": Dtype(64, "complex64"),
}
