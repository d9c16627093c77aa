"""Administrators search and export the audit log."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.accounts.records import canonical_name
from app.api.admin.audit_schemas import CSV_HEAD, EventInfo, EventList, as_csv, as_json_lines, shown
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY
from app.api.rest.schemas import PageSize
from app.audit.events import Event, Outcome
from app.audit.scan import END, Position
from app.audit.search import Filter, OpenSearches, Search
from app.http.context import OpenStore, store_of
from app.http.middleware import HEAD_ONLY
from app.http.times import Timestamp
from app.runtime.clock import as_moment, now

router = APIRouter(
    prefix="/api/v1/audit", tags=["administration"], dependencies=[ADMINISTRATORS_ONLY]
)

_PAGE_SECONDS = 1.0
"""For tracing a path's history, and again for finding events. After it, the page comes short."""
_LONGEST_PATH = 4096
"""The log keeps no more of a path."""
_CATCH_UP_SECONDS = 1
"""How long a search waits for this worker's queued events to reach the log."""
_PATH_HELP = (
    "The name or path, or the end of the path, that a file or folder has or once had, in any case. "
    "A leading slash ties it to the top folder."
)
_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
_EXPORTED: dict[str, Any] = {"content": {media_type: {} for media_type in _TYPES.values()}}


class _Terms(NamedTuple):
    wanted: Filter
    before: Position


async def _terms(
    request: Request,
    since: Timestamp | None = None,
    until: Annotated[Timestamp | None, Query(description="Not included.")] = None,
    account: str | None = None,
    action: Annotated[str | None, Query(description="Such as file.read, or file.")] = None,
    outcome: Outcome | None = None,
    path: Annotated[str | None, Query(description=_PATH_HELP)] = None,
    item_id: Annotated[str | None, Query(pattern=r"^([0-9a-fA-F]{32})?$")] = None,
) -> _Terms:
    given = {"account": account, "action": action, "outcome": outcome, "path": path}
    terms = {"since": since, "until": until, **given, "item_id": item_id}
    note(detail=", ".join(f"{name} {value}" for name, value in terms.items() if value) or None)
    catching_up = request.app.state.recorder.write(store_of(request))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(catching_up, _CATCH_UP_SECONDS)
    wanted = Filter(
        since=as_moment(since) if since else 0,
        account=canonical_name(account) if account else None,
        action=action or None,
        outcome=outcome,
        path=path[:_LONGEST_PATH] if path else None,
        item_id=item_id.lower() if item_id else None,
    )
    return _Terms(wanted, Position(as_moment(until)) if until else END)


SearchTerms = Annotated[_Terms, Depends(_terms)]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,19}-([0-9a-f]{32})?-[0-9]{1,6}(-[0-9]{1,19})?$")
]


@router.get("")
async def list_events(
    terms: SearchTerms,
    store: OpenStore,
    request: Request,
    cursor: Cursor = None,
    limit: PageSize = 100,
) -> EventList:
    """Events, the latest first. A page may be short or empty while `next_cursor` is set."""
    (wanted, before), began = terms, now()
    if cursor:
        moment, row_id, place, *more = cursor.split("-")
        before = min(before, Position(int(moment), bytes.fromhex(row_id), int(place)))
        began = int(more[0]) if more else began
    searches: OpenSearches = request.app.state.audit_searches
    search = searches.get(store, wanted, began)
    found, rest = await store.on_thread(_page, search, before, limit)
    if rest:
        searches.keep(wanted, began, search)
    else:
        searches.forget(wanted, began)
    return EventList(
        items=[EventInfo(**shown(event)) for event in found],
        next_cursor=rest and f"{rest.time}-{rest.row_id.hex()}-{rest.place}-{began}",
        moves_left_out=search.is_partial,
    )


def _prepare(search: Search) -> bool:
    """Work on it for one page's time. Tells whether it is ready."""
    deadline = time.monotonic() + _PAGE_SECONDS
    while not search.prepare():
        if time.monotonic() >= deadline:
            return False
    return True


def _page(search: Search, before: Position, limit: int) -> tuple[list[Event], Position | None]:
    """The events, and the position that all the rest come before."""
    if not _prepare(search):
        return [], before
    found, rest, deadline = [], None, time.monotonic() + _PAGE_SECONDS
    for step in search.steps(before):
        found += step.found
        rest = step.rest
        if len(found) > limit:
            rest = found[limit - 1][0]
            break
        if time.monotonic() >= deadline and rest != before:
            break
    return [event for _, event in found[:limit]], rest


@router.get("/export", response_class=Response, responses={200: _EXPORTED})
async def export_events(
    terms: SearchTerms,
    store: OpenStore,
    request: Request,
    form: Annotated[Literal["csv", "jsonl"], Query(alias="format")] = "csv",
) -> Response:
    """All matching events, the latest first. In CSV, every text begins with an apostrophe."""
    search = Search(store, terms.wanted)
    while not await store.on_thread(_prepare, search):
        if await request.is_disconnected():
            return Response(status_code=499)  # nginx's code for a client that has gone.
    steps, encode = search.steps(terms.before), as_csv if form == "csv" else as_json_lines

    def next_piece() -> bytes | None:
        step = next(steps, None)
        return None if step is None else encode(event for _, event in step.found)

    async def pieces(piece: bytes | None) -> AsyncIterator[bytes]:
        while piece is not None and not request.scope[HEAD_ONLY]:
            yield piece
            piece = await store.on_thread(next_piece)

    # The first piece is read before the reply begins, so that an outage gives an error status.
    found = await store.on_thread(next_piece)
    first = (CSV_HEAD if form == "csv" else b"") + (found or b"")
    headers = {
        "content-disposition": f'attachment; filename="audit.{form}"',
        "x-accel-buffering": "no",  # Else nginx spools the names to its disk.
        "x-moves-left-out": str(search.is_partial).lower(),
    }
    return StreamingResponse(pieces(first), headers=headers, media_type=_TYPES[form])
