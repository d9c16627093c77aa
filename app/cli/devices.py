"""`strongroom devices`."""

import json
from typing import Annotated

import typer
from pydantic import TypeAdapter

from app.api.monitoring.device_schemas import DeviceInfo
from app.cli.crypt import VerifyHow
from app.cli.options import Fpga, FpgaBaud, flag, ports_of
from app.client import streams
from app.client.errors import ClientError
from app.runtime.errors import InvalidRequestError, UnavailableError
from offload import Scheduler, relief
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.checks import Verify
from offload.suites import DEFAULT_CIPHER, SUITES, Suite, suite_named


def devices(
    url: Annotated[
        str | None, flag("url", "Ask this running server, about its own settings.")
    ] = None,
    token: Annotated[str | None, flag("token", "An API token for that server.")] = None,
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    cipher: Annotated[str, flag("cipher", "Would a GPU help with it? Not with --url.")] = (
        DEFAULT_CIPHER
    ),
    verify: VerifyHow = "twin",
    test: Annotated[
        bool, flag("test", "Examine each board step by step, and fail if anything is wrong.")
    ] = False,
    as_json: Annotated[bool, flag("json", "Print JSON, as the API does.")] = False,
) -> None:
    """Test this machine's devices, and show their states and costs."""
    streams.require_output()
    ports = ports_of(fpga)
    if test and url is not None and not ports:
        raise InvalidRequestError("--test examines a board on this machine. Name it with --fpga.")
    if test:
        _examine(ports, fpga_baud, as_json=as_json)
        return
    if url is None:
        listed = _of_this_machine(suite_named(cipher), verify, ports, fpga_baud)
    else:
        listed = _of_server(url, token)
    if as_json:
        typer.echo(json.dumps([device.model_dump() for device in listed], indent=2))
        return
    for device in listed:
        done = "" if not device.bytes_done else f", {device.bytes_done:,} bytes done"
        typer.echo(f"{device.name}: {device.state}{done}. {device.detail}")
        if device.costs:
            _print_costs(device)
    for advice in dict.fromkeys(device.advice for device in listed if device.advice):
        typer.echo(f"\n{advice}")


def _examine(ports: list[str], baud: int, *, as_json: bool) -> None:
    from serial.tools.list_ports import comports

    from offload.diagnostics import examine

    if not ports:
        seen = ", ".join(sorted(port.device for port in comports() if port.vid)) or "none"
        raise InvalidRequestError(f"Name the board with --fpga PORT. USB serial ports: {seen}.")
    findings = []
    for port in ports:
        for finding in examine(port, baud):
            findings.append({"port": port, **finding._asdict()})
            if not as_json:
                verdict = "ok" if finding.passed else "FAILED"
                typer.echo(f"{port}  {finding.step:<17} {verdict:<6}  {finding.detail}")
    if as_json:
        typer.echo(json.dumps(findings, indent=2))
    if not all(finding["passed"] for finding in findings):
        raise typer.Exit(1)


def _of_this_machine(suite: Suite, verify: Verify, ports: list[str], baud: int) -> list[DeviceInfo]:
    with Scheduler(verify=verify, fpga=ports, fpga_baud=baud) as scheduler:
        scheduler.wait_until_tested()
        statuses = scheduler.devices()
    about_gpus = relief.about_gpus(suite, verify, statuses)
    return [DeviceInfo.of(status, about_gpus, live=True) for status in statuses]


def _of_server(url: str, token: str | None) -> list[DeviceInfo]:
    from app.client import addresses
    from app.client.remote import Remote

    if not token:
        raise InvalidRequestError("--url needs a token, in STRONGROOM_TOKEN or --token.")
    try:
        addresses.warn_if_exposed(server := addresses.normal(url))
        with Remote(server, token.strip()) as remote:
            return TypeAdapter(list[DeviceInfo]).validate_json(
                remote.once("GET", "devices").content
            )
    except ClientError as error:
        if error.code == "unauthenticated":
            raise InvalidRequestError("The server refused the token.") from None
        reason = error.detail
    except ValueError as error:
        reason = str(error).splitlines()[0]
    raise UnavailableError(f"No list of devices came from {url}: {reason}")


def _print_costs(device: DeviceInfo) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("Cipher", box=None, padding=(0, 2))
    for heading in ("Seal MB/s", "+ µs a batch", "Open MB/s", "+ µs a batch"):
        table.add_column(heading, justify="right")
    rows: dict[str, list[str]] = {}
    for cost in sorted(device.costs, key=lambda cost: cost.direction != "seal"):
        rate = 1e-6 / cost.seconds_per_byte
        figures = [f"{rate:,.{1 if rate >= 1 else 3}f}", f"{1e6 * cost.seconds_per_batch:,.0f}"]
        rows.setdefault(cost.cipher, []).extend(figures)
    for cipher, figures in rows.items():
        legacy = cipher in SUITES and SUITES[cipher].legacy
        table.add_row(f"{cipher} (legacy)" if legacy else cipher, *figures)
    Console(markup=False, highlight=False).print(table)
