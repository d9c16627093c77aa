"""`strongroom bench`."""

import dataclasses
import json
from typing import Annotated

import typer

from app.cli.options import Fpga, FpgaBaud, flag, ports_of
from app.client import streams
from app.runtime.errors import InvalidRequestError
from offload import measuring
from offload.devices.contract import Absent, Device
from offload.devices.discovery import host_devices
from offload.devices.fpga import boards_at
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.devices.gpu import find_gpus
from offload.suites import SUITES, suite_named


def bench(
    device: Annotated[
        str | None,
        flag("device", "Only this device: cpu, reference, gpu, gpu0, fpga ...", show_default="all"),
    ] = None,
    cipher: Annotated[str | None, flag("cipher", "Only this suite.", show_default="all")] = None,
    threads: Annotated[
        int | None, flag("threads", "Cores for the CPU device.", min=1, show_default="all")
    ] = None,
    seconds: Annotated[
        float, flag("seconds", "For each measurement. A report's curve gets ten times that.", min=0)
    ] = 0.4,
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    as_json: Annotated[bool, flag("json", "Print JSON instead of a table.")] = False,
    report: Annotated[
        str | None, flag("report", "Write a page of plots and advice instead.", metavar="FILE.html")
    ] = None,
    price: Annotated[
        list[str] | None,
        flag("price", "For the report. Repeat it for each device.", metavar="DEVICE=AMOUNT"),
    ] = None,
) -> None:
    """Measure how fast each device seals and opens, in memory."""
    suites = [suite_named(cipher)] if cipher else list(SUITES.values())
    if report is not None and as_json:
        raise InvalidRequestError("Give --report or --json, not both.")
    if price and report is None:
        raise InvalidRequestError("Prices go into a report. Add --report FILE.html.")
    ports, hosts = ports_of(fpga), host_devices(threads)
    chosen = _choose(device, hosts, ports, fpga_baud)
    if report is not None:
        from app.cli.report.command import write_report

        # All are compared with the CPU, or with what stands in for it.
        cpu = [hosts[0], next(each for each in hosts if isinstance(each, Device))]
        compared = list(dict.fromkeys([*cpu, *chosen]))
        left_out = write_report(report, compared, suites, price or (), ports, seconds)
        if device and any(each.name in left_out for each in chosen):
            raise typer.Exit(1)
        return
    streams.require_output()
    speeds = []
    for each in chosen:
        if not isinstance(each, Absent):
            speeds += measuring.measure(each, suites, seconds)
        else:
            typer.echo(f"The device {each.name} is absent: {each.reason}.", err=True)
    if device and not speeds:
        raise InvalidRequestError(f"The device {device} has no {cipher}.")
    if as_json:
        typer.echo(json.dumps([dataclasses.asdict(speed) for speed in speeds], indent=2))
    else:
        _print_table(speeds)


def _choose(
    name: str | None, hosts: list[Device | Absent], ports: list[str], baud: int
) -> list[Device | Absent]:
    found = list(hosts)
    if name not in [each.name for each in found]:
        found += [*find_gpus(), *boards_at(ports, baud)]
    chosen = [each for each in found if name in (None, each.name) or name == each.kind != "cpu"]
    if not chosen:
        names = ", ".join(each.name for each in found)
        hint = " Name a board with --fpga." if str(name).startswith("fpga") else ""
        raise InvalidRequestError(f"There is no device {name}. This machine has: {names}.{hint}")
    for each in chosen:
        if name and isinstance(each, Absent):
            raise InvalidRequestError(f"The device {name} is absent: {each.reason}.")
    return chosen


def _print_table(speeds: list[measuring.Speed]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("Device", "Cipher", box=None)
    for heading in ("Seal MB/s", "Open MB/s"):
        table.add_column(heading, justify="right")
    for speed in speeds:
        cipher = f"{speed.cipher} (legacy)" if speed.legacy else speed.cipher
        rates = [
            f"{rate:,.{0 if rate >= 10 else 3}f}" for rate in (speed.mb_per_s, speed.open_mb_per_s)
        ]
        name = f"{speed.device} (simulated)" if speed.simulated else speed.device
        table.add_row(name, cipher, *rates)
    Console().print(table)
