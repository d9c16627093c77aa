"""Results go to standard output, and all else to standard error. Neither can steer a terminal."""

import json
import sys
from datetime import datetime

import typer

from app.client import streams
from app.client.errors import ClientError
from app.client.names import printable


def show(line: str) -> None:
    _write(printable(line))


def show_json(value: object) -> None:
    _write(json.dumps(value, indent=2))


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def local_time(moment: datetime) -> str:
    try:
        moment = moment.astimezone()
    except (OverflowError, ValueError):  # The first and last days of the calendar.
        moment = moment.replace(tzinfo=None)
    return moment.isoformat(" ", "minutes")[:16]


def confirm(question: str) -> None:
    """Ask before what can't be undone."""
    if not sys.stdin.isatty():
        raise ClientError("usage", f"{question} There is no terminal to ask on. Add --yes.")
    typer.confirm(printable(question), abort=True, err=True)


def _write(line: str) -> None:
    """Unbuffered, so that a failed write fails the command and not the interpreter's exit."""
    try:
        with streams.writing(streams.STANDARD, replace=True) as output:
            output.write(f"{line}\n".encode(sys.stdout.encoding, "backslashreplace"))
    except BrokenPipeError:
        raise  # Typer ends quietly, as a filter should.
    except OSError as error:
        detail = f"Can't write to standard output: {error.strerror}."
        raise ClientError("local_error", detail) from None
