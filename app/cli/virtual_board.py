"""`strongroom virtual-board`."""

import sys
from typing import Annotated

import typer

from app.cli.options import flag
from app.runtime.errors import InvalidRequestError
from offload.devices.fpga.builds import BUILDS


def virtual_board(
    build: Annotated[str, flag("build", f"One of: {', '.join(BUILDS)}.")] = "default",
) -> None:
    """Simulate an FPGA board with Verilator, and print the port to give --fpga."""
    from offload.devices.fpga import virtual

    if build not in BUILDS:
        raise InvalidRequestError(f"There is no build {build}. Choose one of: {', '.join(BUILDS)}.")

    def tell(text: str) -> None:
        if sys.stderr.isatty():  # A script may read both streams as one, and wants the port first.
            typer.echo(text, err=True)

    def announce(port: str) -> None:
        typer.echo(port)
        tell(f"Simulating {', '.join(BUILDS[build])}. Ctrl-C unplugs the board.")

    program = virtual.simulator(build, lambda: tell("Compiling the board, the first time only ..."))
    virtual.become_board(program, announce)
