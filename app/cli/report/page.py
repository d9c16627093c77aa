"""Turns a survey into one HTML page that needs no other file."""

import math
import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.cli import units
from app.cli.report import advice, charts
from app.cli.report.advice import Advice
from app.cli.report.charts import Bar, Line
from offload.suites import SUITES
from offload.survey import plan
from offload.survey.curves import Curve, faster_between
from offload.survey.plan import Series, Survey

_COLOURS = 8
_THESIS = {
    "DES": {"OpenSSL": (0.060, 0.108, 2.100, 14.313), "GPU": (0.032, 0.041, 0.712, 4.808)},
    "3-DES": {"OpenSSL": (0.220, 0.244, 6.936, 47.015), "GPU": (0.044, 0.056, 1.160, 8.225)},
}
"""Seconds, from its tables 4-7 and 4-8."""


def render(survey: Survey, prices: Mapping[str, float], cores: int, settings: list[Advice]) -> str:
    """`prices` are by a device's name or kind."""
    templates = Environment(
        loader=PackageLoader("app.cli.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"units": units, "plan": plan}
    view = _View(survey, prices)
    return templates.get_template("page.html").render(
        survey=survey,
        view=view,
        machine=f"{_processor()}, {cores} cores, {platform.system()}",
        made=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, by Strongroom {version('strongroom')}",
        warning=advice.warning(survey, cores),
        settings=settings,
        command=advice.command(settings),
    )


class _View:
    def __init__(self, survey: Survey, prices: Mapping[str, float]) -> None:
        self._survey = survey
        self.prices = {
            name: price
            for name, device in survey.devices.items()
            if (price := prices.get(name) or prices.get(device.kind))
        }

    def label(self, name: str) -> str:
        device = self._survey.devices.get(name)
        return f"{name} (simulated)" if device and device.simulated else name

    def colour(self, name: str) -> int:
        return [*self._survey.devices, "OpenSSL"].index(name) % _COLOURS

    def suites(self) -> Iterator[dict[str, Any]]:
        for suite in SUITES.values():
            if not (curves := self._curves("sizes", suite.name)):
                continue
            title = f"{suite.name} (legacy)" if suite.legacy else suite.name
            value = [
                self._bar(each, curve.rate / price, _cut_short(curve))
                for each, curve in curves.items()
                if (price := self.prices.get(each.device))
            ]
            yield {
                "title": title,
                "plot": charts.time_against_size(title, self._lines(curves), plan.SIZES),
                "rows": [
                    (each.device, curve, _cut_short(curve), self._overtakes(each, curve))
                    for each, curve in curves.items()
                ],
                "value": value and charts.bars(f"{title}: MB/s for a unit of price", value),
            }

    def des(self) -> Iterator[dict[str, Any]]:
        for cipher, published in _THESIS.items():
            if curves := self._curves("des", cipher):
                plot = charts.time_against_size(cipher, self._lines(curves), plan.THESIS_SIZES)
                yield {"title": cipher, "plot": plot, "curves": curves, "published": published}

    def seal(self) -> Iterator[dict[str, Any]]:
        groups = {
            session: [
                self._bar(each, curve.at(plan.GIB).rate, curve.at(plan.GIB).extrapolated)
                for each, curve in self._curves("seal", session).items()
            ]
            for session in plan.SESSIONS
        }
        most = max((bar.value for bars in groups.values() for bar in bars), default=0)
        for session, bars in groups.items():
            if bars:
                title = f"A new key every {units.size(session)}"
                yield {"title": title, "plot": charts.bars(title, bars, most)}

    def _bar(self, series: Series, rate: float, extrapolated: bool) -> Bar:
        label = self.label(series.device)
        if series.lanes:
            label += f", {units.count(series.lanes, 'lane')}, "
            label += units.count(series.threads, "thread")
        return Bar(label, self.colour(series.device), rate / 1e6, extrapolated)

    def _curves(self, study: str, what: str | int) -> dict[Series, Curve]:
        curves = self._survey.curves.items()
        return {each: curve for each, curve in curves if (each.study, each.what) == (study, what)}

    def _lines(self, curves: dict[Series, Curve]) -> list[Line]:
        return [Line(self.label(s.device), self.colour(s.device), c) for s, c in curves.items()]

    def _overtakes(self, series: Series, curve: Curve) -> str:
        survey = self._survey
        cpu = survey.curves.get(series._replace(device=advice.cpu_of(survey)))
        if cpu is None or survey.devices[series.device].kind == "cpu":
            return ""
        between = faster_between(curve.cost, cpu.cost)
        if between is None or between == (0, math.inf):
            mark = " *" * (_cut_short(curve) or _cut_short(cpu))
            return f"{'At every size' if between else 'Never'}{mark}"
        word, edge = ("From", between[0]) if between[0] else ("Only below", between[1])
        beyond = edge > min(max(curve.measured), max(cpu.measured))
        return f"{word} {units.size(edge)}{' *' * beyond}"


def _cut_short(curve: Curve) -> bool:
    return curve.at(plan.SIZES[-1]).extrapolated


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
