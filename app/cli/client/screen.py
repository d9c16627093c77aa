"""Results go to standard output, and all else to standard error. Neither can steer a terminal."""

import json
import sys
from datetime import datetime

from app.cli.client.names import printable


def show(line: str) -> None:
    encoding = sys.stdout.encoding
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def local_time(moment: datetime) -> str:
    try:
        moment = moment.astimezone()
    except (OverflowError, ValueError):  # The first and last days of the calendar.
        moment = moment.replace(tzinfo=None)
    return moment.isoformat(" ", "minutes")[:16]
