"""Measurements, the targets they are held against, and their table."""

import dataclasses
import statistics
from typing import Any

from .system import BenchError


@dataclasses.dataclass(frozen=True)
class Target:
    """vramfs should reach `factor` times the figure of `peer`, or else `factor` itself."""

    factor: float
    peer: str | None = None
    ceiling: bool = False  # stay under it instead

    def __str__(self) -> str:
        return (
            ("under " if self.ceiling else "")
            + f"{self.factor:g}"
            + (f" x {self.peer}" if self.peer else "")
        )


@dataclasses.dataclass
class Row:
    """One kind of work, with each contender's samples."""

    key: str
    title: str
    unit: str
    targets: tuple[Target, ...] = ()
    samples: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    def add(self, contender: str, value: float) -> "Row":
        self.samples.setdefault(contender, []).append(value)
        return self

    def median(self, contender: str) -> float:
        return statistics.median(self.samples[contender])

    def ratios(self) -> dict[str, float]:
        """vramfs against each of the others."""
        others = [name for name in self.samples if name != "vramfs" and self.median(name)]
        return {name: self.median("vramfs") / self.median(name) for name in others}

    def met(self, target: Target) -> bool | None:
        """None if vramfs or the peer was not measured."""
        if "vramfs" not in self.samples:
            return None
        value = self.ratios().get(target.peer) if target.peer else self.median("vramfs")
        if value is None:
            return None
        return value < target.factor if target.ceiling else value >= target.factor

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "title": self.title,
            "unit": self.unit,
            "results": {
                name: {"median": _round(self.median(name)), "samples": [_round(v) for v in values]}
                for name, values in self.samples.items()
            },
            "ratios": {name: _round(ratio) for name, ratio in self.ratios().items()},
            "targets": [{"target": str(t), "met": self.met(t)} for t in self.targets],
        }


def require_distinct_keys(rows: list[Row]) -> None:
    keys = [row.key for row in rows]
    for key in keys:
        if keys.count(key) > 1:
            raise BenchError(f"two rows have the key {key}")


def _round(value: float) -> float:
    return float(f"{value:.4g}")


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cell(row: Row, contender: str) -> str:
    values = row.samples[contender]
    spread = f" ({number(min(values))}-{number(max(values))})" if len(values) > 1 else ""
    return number(row.median(contender)) + spread


def table(rows: list[Row]) -> str:
    """A Markdown table of medians, with the lowest and highest sample in brackets."""
    contenders = list(dict.fromkeys(name for row in rows for name in row.samples))
    verdicts = {True: "met", False: "MISSED", None: "not measured"}
    lines = [["Work", "Unit", *contenders, "vramfs against", "Targets"]]
    for row in rows:
        lines.append(
            [
                row.title,
                row.unit,
                *(_cell(row, name) if name in row.samples else "" for name in contenders),
                ", ".join(f"{number(ratio)} x {name}" for name, ratio in row.ratios().items()),
                "; ".join(f"{target}: {verdicts[row.met(target)]}" for target in row.targets),
            ]
        )
    widths = [max(len(cell) for cell in column) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |"
        for line in lines
    )
