"""Draws the report's plots as SVG. Their colours and strokes are in the page's style sheet."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from markupsafe import Markup, escape

from app.cli import units
from offload.survey.curves import Curve, Point

_WIDTH, _HEIGHT = 480, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 26, 10, 28
_BAR_LEFT, _BAR_RIGHT, _BAR_STEP = 170, 62, 21


class Line(NamedTuple):
    label: str
    colour: int
    curve: Curve


class Bar(NamedTuple):
    label: str
    colour: int
    value: float
    extrapolated: bool = False


def time_against_size(title: str, lines: Sequence[Line], sizes: Sequence[int]) -> Markup:
    """Both axes are logarithmic. Marks are times, and the curve through them is the fit."""
    times = [line.curve.at(size).seconds for line in lines for size in sizes]
    low, high = math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 1
    x = _scale(sizes[0] / 1.3, sizes[-1] * 1.3, _LEFT, _WIDTH - _RIGHT)
    y = _scale(10.0**low, 10.0**high, _HEIGHT - _BOTTOM, _TOP)
    parts = []
    for power in range(low, high + 1):
        level = y(10.0**power)
        label = units.duration(10.0**power) if power < 0 else f"{10**power:,} s"
        parts.append(f'<path class="grid" d="M{_LEFT} {level}H{_WIDTH - _RIGHT}"/>')
        parts.append(_text(_LEFT - 6, level + 4, "end", label))
    for size in sizes[:: 2 if len(sizes) > 6 else 1]:
        label = units.size(size) if size.bit_count() == 1 else f"{size / 1e6:g} MB"
        parts.append(_text(x(size), _HEIGHT - 10, "middle", label))
    for line in lines:
        parts += [f'<g class="c{line.colour}">', *_fitted(line.curve, sizes, x, y)]
        parts += [_mark(line.label, line.curve.at(size), x, y) for size in sizes]
        parts.append("</g>")
    return _svg(title, _HEIGHT, parts)


def bars(title: str, rows: Sequence[Bar], most: float = 0) -> Markup:
    scale = (_WIDTH - _BAR_LEFT - _BAR_RIGHT) / max(most, *(row.value for row in rows))
    parts = []
    for number, row in enumerate(rows):
        top, width = 4 + number * _BAR_STEP, max(round(row.value * scale, 1), 1)
        look = f"c{row.colour}{' extrapolated' * row.extrapolated}"
        value = units.figure(row.value) + " *" * row.extrapolated
        parts += [
            _text(_BAR_LEFT - 8, top + 12, "end", row.label),
            f'<rect class="{look}" x="{_BAR_LEFT}" y="{top}" width="{width}" height="15"/>',
            _text(_BAR_LEFT + width + 6, top + 12, "start", value),
        ]
    return _svg(title, 6 + len(rows) * _BAR_STEP, parts)


_Scale = Callable[[float], float]


def _scale(least: float, most: float, start: int, end: int) -> _Scale:
    span = math.log(most / least)
    return lambda value: round(start + (end - start) * math.log(value / least) / span, 1)


def _fitted(curve: Curve, sizes: Sequence[int], x: _Scale, y: _Scale) -> list[str]:
    edge = min(max(max(curve.measured), sizes[0]), sizes[-1])
    paths = []
    for look, start, end in (("fit", sizes[0], edge), ("fit extrapolated", edge, sizes[-1])):
        if start < end:
            steps = (round(start * (end / start) ** (n / 24)) for n in range(25))
            points = " ".join(f"{x(size)},{y(curve.cost.seconds(size))}" for size in steps)
            paths.append(f'<polyline class="{look}" points="{points}"/>')
    return paths


def _mark(label: str, point: Point, x: _Scale, y: _Scale) -> str:
    how = "extrapolated" if point.extrapolated else "measured"
    tip = f"{label}: {units.size(point.size)} in {units.duration(point.seconds)}, {how}"
    place = f'cx="{x(point.size)}" cy="{y(point.seconds)}" r="3.5"'
    return f'<circle class="{how}" {place}><title>{escape(tip)}</title></circle>'


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(title: str, height: int, parts: list[str]) -> Markup:
    opening = f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}">'
    return Markup("\n".join([opening, *parts, "</svg>"]))
