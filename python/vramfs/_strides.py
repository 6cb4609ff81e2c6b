"""Divides a strided view of a tensor in a file into pieces that fit a staging buffer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ._transfers import Range

# A shorter gap between wanted bytes is read with them, which costs less than a further range.
GAP_BYTES = 64 << 10


class Axis(NamedTuple):
    extent: int
    stride: int  # in bytes


class Piece(NamedTuple):
    """Once the ranges are read, the axes select the piece's elements from the buffer's start."""

    ranges: list[Range]
    axes: list[Axis]


def _span(axes: list[Axis], width: int) -> int:
    """The bytes from the start of the first element to the end of the last."""
    return width + sum((extent - 1) * stride for extent, stride in axes)


def _has_gaps(axes: list[Axis], width: int) -> bool:
    return any(a.stride - _span(axes[i + 1 :], width) >= GAP_BYTES for i, a in enumerate(axes))


def pieces(offset: int, axes: list[Axis], width: int, capacity: int) -> Iterator[Piece]:
    """The pieces of the view at that file offset, whose elements they give in row-major order.

    There must be an axis, and the strides must be those of a slice of a row-major tensor. An
    element has `width` bytes, and the buffer `capacity`.
    """
    (rows, stride), inner = axes[0], axes[1:]
    row = _span(inner, width)
    if row > capacity or _has_gaps(inner, width):
        for number in range(rows):
            yield from pieces(offset + number * stride, inner, width, capacity)
        return
    pitch = row if stride - row >= GAP_BYTES else stride  # from row to row in the buffer
    most = (capacity - row) // pitch + 1
    for first in range(0, rows, most):
        start, count = offset + first * stride, min(most, rows - first)
        placed = [Axis(count, pitch), *inner]
        if pitch == stride:
            yield Piece([Range(start, 0, _span(placed, width))], placed)
        else:
            yield Piece([Range(start + n * stride, n * row, row) for n in range(count)], placed)
