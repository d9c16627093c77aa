"""How the audit log's events are shown and exported."""

import csv
import io
import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.audit.events import Event, Outcome
from app.runtime.clock import as_datetime

_TRUSTED_COLUMNS = {"time", "action", "outcome", "method"}
_SPLIT_FORMULA = re.compile(r"""([;\t\r\n])(?=[ "]*[=+\-@])""")


class EventInfo(BaseModel):
    time: datetime = Field(description="When the request ended.")
    action: str
    outcome: Outcome
    account: str | None = Field(description="For a failed sign-in, the name that was typed.")
    space: str | None = Field(description="Its id. Null for the account's own home.")
    path: str | None
    to: str | None
    detail: str | None
    link_id: str | None
    credential_id: str | None = Field(description="The id of the token or session.")
    address: str | None
    request_id: str | None
    method: str | None
    status: int | None
    received: int | None = Field(description="Bytes of the request's body.")
    sent: int | None = Field(description="Bytes of the reply's body.")
    item_id: str | None = Field(description="The file's or folder's, which outlives its names.")
    space_name: str | None = Field(description="A team's, as it then was.")
    credential_name: str | None = Field(description="The token's label.")
    link_owner: str | None = Field(description="The account whose link was used.")
    from_space: str | None = Field(description="The id of the space that `path` is in, if another.")
    from_space_name: str | None = Field(description="Null if that space is the account's home.")


class EventList(BaseModel):
    items: list[EventInfo]
    next_cursor: str | None
    moves_left_out: bool = Field(
        description="Whether a search by path met a limit, and may lack events under other names."
    )


def shown(event: Event) -> dict[str, Any]:
    time = as_datetime(event.time).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return event._asdict() | {"time": time}


def as_json_lines(events: Iterable[Event]) -> bytes:
    return "".join(json.dumps(shown(event)) + "\n" for event in events).encode()


CSV_HEAD = (",".join(Event._fields) + "\r\n").encode("utf-8-sig")
"""Begins with a byte order mark, without which Excel guesses a code page."""


def as_csv(events: Iterable[Event]) -> bytes:
    text = io.StringIO()
    lines = ([_cell(*field) for field in shown(event).items()] for event in events)
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()


def _cell(column: str, value: object) -> object:
    """Every text gets an apostrophe: what passes for a number or a date depends on the locale.

    Some locales split cells at semicolons, quoted or not, so a formula there gets one too.
    """
    if column in _TRUSTED_COLUMNS or not isinstance(value, str) or not value:
        return value
    return "'" + _SPLIT_FORMULA.sub(r"\1'", value)
