"""Draws a benchmark's JSON as a bar chart: python3 -m bench.chart RESULTS.json >CHART.svg"""

import json
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from .results import number

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 760, 230, 60, 64, 13, 12
LEGEND_STEP = 130
COLOURS = ["#1a7f37", "#8c959f", "#d4a72c", "#0969da", "#8250df"]
SHOWN = ["direct-read-16m", "direct-write-16m", "read-1m", "write-1m", "read-128k", "write-128k"]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>'


def draw(results: dict[str, Any]) -> str:
    by_key = {row["key"]: row for row in results["rows"]}
    rows = [by_key[key] for key in SHOWN]
    colours = dict(zip({name: None for row in rows for name in row["results"]}, COLOURS))
    scale = (WIDTH - LEFT - RIGHT) / max(
        r["median"] for row in rows for r in row["results"].values()
    )
    parts = [_text(12, 22, f"GB/s, one thread, on {results['device']}", 'font-weight="bold"')]
    for i, (name, colour) in enumerate(colours.items()):
        parts += [
            _bar(LEGEND_STEP * i + 12, 36, BAR, colour),
            _text(LEGEND_STEP * i + 30, 46, name),
        ]
    y = TOP
    for row in rows:
        middle = y + BAR * len(row["results"]) / 2 + 3
        parts.append(_text(LEFT - 10, middle, row["title"], 'text-anchor="end"'))
        for name, result in row["results"].items():
            value = result["median"]
            parts.append(_bar(LEFT, y, value * scale, colours[name]))
            parts.append(_text(LEFT + value * scale + 5, y + 10, number(value), 'font-size="11"'))
            y += BAR
        y += GAP
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(draw(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8-sig"))))
