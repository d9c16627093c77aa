"""What a request wants to find at a path before it changes anything there."""

from typing import Annotated

from fastapi import Depends, Query, Request

from app.fs.preconditions import Precondition
from app.http import conditions
from app.runtime.errors import InvalidRequestError

ID_PATTERN = "^[0-9a-f]{32}$"

ItemId = Annotated[
    str | None,
    Query(pattern=ID_PATTERN, description="412 unless the path names the item with this id."),
]


def as_id(text: str | None) -> bytes | None:
    return None if text is None else bytes.fromhex(text)


def precondition_of(request: Request, item_id: str | None = None) -> Precondition:
    refuse_tus_headers(request)
    return conditions.for_change(request.headers, as_id(item_id))


def refuse_tus_headers(request: Request) -> None:
    """Else a piece that was meant for a resumable upload would become the whole file."""
    if any(name.startswith(b"upload-") for name, _ in request.scope["headers"]):
        raise InvalidRequestError("Headers that begin with Upload- are for /uploads alone.")


async def _unconditional(request: Request) -> None:
    if request.method != "GET" and conditions.names_in(request.headers):
        raise InvalidRequestError("This route has no ETag or date to compare. Drop the If- header.")


UNCONDITIONAL = Depends(_unconditional)
"""For the routes whose changes can't be made to depend on a header."""
