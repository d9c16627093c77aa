"""Draws the rows that have a ratio, as SVG."""

import math
from collections.abc import Iterable
from html import escape

from bench.report import Row

_LEFT, _WIDTH, _TOP, _STEP = 400, 440, 46, 22
_LEAST, _MOST = 0.25, 32
_INK = "#1a6fb5"


def draw(rows: Iterable[Row]) -> str:
    """Further right is better in every row: a ratio of costs is turned over."""
    shown = [(row, row.standing) for row in rows if row.standing]
    bottom = _TOP + _STEP * len(shown)
    parts = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_LEFT}" y="16">Times better: median and range</text>',
    ]
    for tick in (0.25, 0.5, 1, 2, 4, 8, 16, 32):
        colour = "#888" if tick == 1 else "#e2e2e2"
        parts.append(f'<path d="M{_x(tick)} {_TOP - 16}V{bottom - 6}" stroke="{colour}"/>')
        parts.append(f'<text x="{_x(tick)}" y="{bottom + 10}" text-anchor="middle">{tick:g}</text>')
    for number, (row, (low, middle, high)) in enumerate(shown):
        y = _TOP + _STEP * number
        label = escape(f"{row.work} ({row.peer.partition(':')[0]})".replace("`", ""))
        parts += [
            f'<text x="{_LEFT - 12}" y="{y + 4}" text-anchor="end">{label}</text>',
            f'<path d="M{_x(low)} {y}H{_x(high)}" stroke="{_INK}" stroke-width="2"/>',
            f'<circle cx="{_x(middle)}" cy="{y}" r="4.5" fill="{_INK}"/>',
        ]
    size = f'width="{_LEFT + _WIDTH + 24}" height="{bottom + 22}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _x(ratio: float) -> int:
    share = math.log(min(max(ratio, _LEAST), _MOST) / _LEAST) / math.log(_MOST / _LEAST)
    return round(_LEFT + share * _WIDTH)
