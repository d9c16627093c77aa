"""What `strongroom bench` does with `--report`."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import typer

from app.cli.progress import ProgressDisplay
from app.cli.report import advice, page
from app.client import streams
from app.runtime.errors import AlreadyExistsError, InvalidRequestError
from offload.devices.contract import Absent, Device
from offload.suites import Suite
from offload.survey import plan

_TITLE = b"<title>Strongroom: this machine's ciphers</title>"


def write_report(
    target: str,
    devices: Sequence[Device | Absent],
    suites: Sequence[Suite],
    prices: Iterable[str],
    ports: Sequence[str],
    seconds: float,
) -> set[str]:
    """Gives the names of the devices that it had to leave out."""
    by_device = _read_prices(prices, devices)
    _require_ours(Path(target))
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    boards = {f"fpga{number}": port for number, port in enumerate(dict.fromkeys(ports))}
    boards = {each.name: boards[each.name] for each in devices if each.kind == "fpga"}
    with streams.explaining_failures(), streams.writing(target, replace=True) as file:
        with ProgressDisplay() as display:
            display.tell("Testing the devices, and then measuring. This takes up to five minutes.")
            begin = partial(display.begin, "Curves")
            survey = plan.take(devices, suites, 10 * seconds, begin, display.advance)
        settings = advice.advise(survey, cores, boards)
        file.write(page.render(survey, by_device, cores, settings).encode())
    for name, reason in survey.left_out.items():
        typer.echo(f"Left out {name}: {reason.rstrip('.')}.", err=True)
    if busy := advice.warning(survey, cores):
        typer.echo(busy, err=True)
    typer.echo(f"Wrote {target}. It recommends: {advice.command(settings)}", err=True)
    return set(survey.left_out)


def _read_prices(given: Iterable[str], devices: Sequence[Device | Absent]) -> dict[str, float]:
    names = {word for each in devices for word in (each.name, each.kind)}
    prices = {}
    for text in given:
        found = re.fullmatch(r"\s*(\w+)\s*=\s*[$€£¥]?\s*(\d+(?:\.\d+)?)\s*", text)
        if not found or not 0 < float(found[2]) < math.inf:
            raise InvalidRequestError(
                f"--price {text}: write a device and a number above 0, with no comma: cpu=299.90."
            )
        if found[1].lower() not in names:
            known = ", ".join(sorted(names))
            raise InvalidRequestError(f"--price {text}: the devices are {known}.")
        prices[found[1].lower()] = float(found[2])
    return prices


def _require_ours(path: Path) -> None:
    """A new report takes an old one's place, but no other file's."""
    if path.is_file():
        with path.open("rb") as file:
            if (start := file.read(1024)) and _TITLE not in start:
                raise AlreadyExistsError(f"{path} exists, and is no report. Choose another name.")
