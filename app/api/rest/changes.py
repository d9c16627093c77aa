"""The change feed."""

import asyncio
from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from app.api.audit_trail import note
from app.api.auth import Authenticated
from app.api.mounts import Files
from app.api.rest.repeats import record_once
from app.fs import paths
from app.fs.change_log import Change, Kind
from app.fs.filesystem import LONGEST_WAIT_SECONDS
from app.http.download import disconnection
from app.runtime.clock import as_datetime
from app.runtime.errors import InvalidRequestError

router = APIRouter(prefix="/api/v1", tags=["changes"])


class ChangeInfo(BaseModel):
    kind: Kind = Field(description="A folder that is `created` may hold things already: list it.")
    path: str
    source: str | None = Field(serialization_alias="from", description="Where it was, if `moved`.")
    id: str
    type: Literal["file", "folder"]
    etag: str | None = Field(description="Null for a folder.")
    size: int
    modified_at: datetime
    changed_at: datetime

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(
            kind=change.kind,
            path=paths.as_text(change.path),
            source=None if change.source is None else paths.as_text(change.source),
            id=change.item_id.hex(),
            type="file" if change.etag else "folder",
            etag=change.etag and f'"{change.etag}"',
            size=change.size,
            modified_at=as_datetime(change.modified_at),
            changed_at=as_datetime(change.made_at),
        )


class ChangeList(BaseModel):
    items: list[ChangeInfo]
    cursor: str = Field(description="Send it with the next request.")
    has_more: bool = Field(description="Whether more changes are waiting already.")


Wait = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description=f"Seconds to wait for a change. Over {LONGEST_WAIT_SECONDS} counts as that.",
    ),
]


@router.get("/changes")
async def list_changes(
    fs: Files, caller: Authenticated, request: Request, cursor: str | None = None, wait: Wait = 0
) -> ChangeList:
    """The changes since the cursor, the oldest first. Without a cursor, just the present cursor."""
    if cursor == "":
        raise InvalidRequestError("The cursor is empty. Leave it out to get the present one.")
    # A browser gives up its wait with each step to another folder. That must not go on here.
    looking = asyncio.create_task(fs.changes(cursor, wait))
    gone = asyncio.create_task(disconnection(request.receive))
    try:
        await asyncio.wait([looking, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        looking.cancel()
        gone.cancel()
    if not looking.done():
        note(is_routine=True)
        return ChangeList(items=[], cursor=cursor or "", has_more=False)
    page = looking.result()
    if page.items:
        record_once(caller, "changes", fs.context.space_id, fs.context.root_path)
    items = [ChangeInfo.of(change) for change in page.items]
    return ChangeList(items=items, cursor=page.cursor, has_more=page.has_more)
