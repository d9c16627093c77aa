"""Administrators search and export the audit log."""

import asyncio
import contextlib
import unicodedata
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.accounts.records import canonical_name
from app.api.admin.audit_schemas import CSV_HEAD, EventInfo, EventList, as_csv, as_json_lines, shown
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY
from app.api.rest.schemas import PageSize
from app.audit import search
from app.audit.events import Outcome
from app.audit.search import Filter, Position
from app.http.context import OpenStore, store_of
from app.http.middleware import HEAD_ONLY
from app.http.times import Timestamp
from app.runtime.clock import as_moment
from app.store.store import Store

router = APIRouter(
    prefix="/api/v1/audit", tags=["administration"], dependencies=[ADMINISTRATORS_ONLY]
)

_MOST_EXAMINED = 200_000
_MOST_STEPS = 500
"""Limits on one page's search, each about a second's work. At either, the page comes short."""
_LONGEST_PATH = 4096
"""The log keeps no more of a path, and normalising a longer one would take quadratic time."""
_CATCH_UP_SECONDS = 1
"""How long a search waits for this worker's queued events to reach the log."""
_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
_EXPORTED: dict[str, Any] = {"content": {media_type: {} for media_type in _TYPES.values()}}


class _Search(NamedTuple):
    wanted: Filter
    before: Position


async def _search(
    request: Request,
    since: Timestamp | None = None,
    until: Annotated[Timestamp | None, Query(description="Not included.")] = None,
    account: str | None = None,
    action: Annotated[str | None, Query(description="Such as file.read, or file.")] = None,
    outcome: Outcome | None = None,
    path: Annotated[str | None, Query(description="A file or a folder, in any space.")] = None,
) -> _Search:
    given = {"account": account, "action": action, "outcome": outcome, "path": path}
    terms = {"since": since, "until": until, **given}
    note(detail=", ".join(f"{name} {value}" for name, value in terms.items() if value) or None)
    catching_up = request.app.state.recorder.write(store_of(request))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(catching_up, _CATCH_UP_SECONDS)
    wanted = Filter(
        since=as_moment(since) if since else 0,
        account=canonical_name(account) if account else None,
        action=action or None,
        outcome=outcome,
        path=unicodedata.normalize("NFC", path[:_LONGEST_PATH].strip("/")) if path else None,
    )
    return _Search(wanted, Position(as_moment(until) if until else search.END_OF_TIME))


SearchTerms = Annotated[_Search, Depends(_search)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}-([0-9a-f]{32})?-[0-9]{1,6}$")]


@router.get("")
async def list_events(
    terms: SearchTerms, store: OpenStore, cursor: Cursor = None, limit: PageSize = 100
) -> EventList:
    """Events, the latest first. A page may be short or empty while `next_cursor` is set."""
    before = terms.before
    if cursor:
        time, row_id, place = cursor.split("-")
        before = min(before, Position(int(time), bytes.fromhex(row_id), int(place)))
    return await store.on_thread(_page, store, terms.wanted, before, limit)


def _page(store: Store, wanted: Filter, before: Position, limit: int) -> EventList:
    found, examined, rest = [], 0, None
    for number, step in enumerate(search.steps(store, wanted, before), 1):
        found += step.found
        examined, rest = examined + step.examined, step.rest
        if len(found) > limit:
            rest = found[limit - 1][0]
            break
        if (examined >= _MOST_EXAMINED or number >= _MOST_STEPS) and rest != before:
            break
    return EventList(
        items=[EventInfo(**shown(event)) for _, event in found[:limit]],
        next_cursor=rest and f"{rest.time}-{rest.row_id.hex()}-{rest.place}",
    )


@router.get("/export", response_class=Response, responses={200: _EXPORTED})
async def export_events(
    terms: SearchTerms,
    store: OpenStore,
    request: Request,
    form: Annotated[Literal["csv", "jsonl"], Query(alias="format")] = "csv",
) -> Response:
    """All matching events, the latest first. In CSV, every text begins with an apostrophe."""
    steps, encode = search.steps(store, *terms), as_csv if form == "csv" else as_json_lines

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
    }
    return StreamingResponse(pieces(first), headers=headers, media_type=_TYPES[form])
