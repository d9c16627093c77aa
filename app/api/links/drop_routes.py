"""Uploading through a drop link. A sender who gives a name gets a folder of that name."""

import contextlib
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from app.api.links.admission import Dropping, open_link
from app.api.links.schemas import Dropped
from app.api.mounts import file_path
from app.api.preconditions import UNCONDITIONAL, refuse_tus_headers
from app.api.tus import headers as tus
from app.api.tus.routes import tus_router
from app.fs.filesystem import FileSystem
from app.fs.paths import TreePath
from app.fs.upload_records import Plan
from app.fs.writing import Content
from app.http.body import StreamedBody
from app.http.ids import parse_id
from app.links import drops
from app.links.actors import DropLinkActor
from app.runtime.errors import DamagedError, InvalidRequestError

_LINK = "/api/v1/links/{secret}"
_BINARY = {"schema": {"type": "string", "format": "binary"}}

router = APIRouter()


async def _open(request: Request, visit: Dropping) -> FileSystem:
    fs = await open_link(request, visit)
    if upload_id := request.path_params.get("upload_id"):
        with contextlib.suppress(DamagedError):  # A damaged upload can still be cancelled.
            upload = await fs.uploads.get(parse_id(upload_id, "upload"))
            _name_sender(fs, tus.sender(upload.plan))
    return fs


def _name_sender(fs: FileSystem, typed: str | None) -> TreePath:
    """Gives the sender's folder."""
    actor = fs.context.actor
    assert isinstance(actor, DropLinkActor)
    actor.sender = drops.sender_name(typed)
    return () if actor.sender is None else (actor.sender,)


def _adapt(fs: FileSystem, plan: Plan) -> Plan:
    if plan.device is not None or plan.cipher != fs.context.store.settings.cipher:
        raise InvalidRequestError("An upload through a drop link can't choose cipher or device.")
    folder = _name_sender(fs, tus.sender(plan))
    return plan.model_copy(update={"path": plan.path and folder + plan.path})


@router.put(
    _LINK + "/files/{path:text}",
    dependencies=[UNCONDITIONAL],
    status_code=201,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}},
)
async def drop_file(
    fs: Annotated[FileSystem, Depends(_open)],
    path: str,
    request: Request,
    sender: Annotated[str | None, Query(description="Your name, for the link's owner.")] = None,
) -> Dropped:
    """Upload through a drop link, making the path's folders. Nothing is ever replaced."""
    refuse_tus_headers(request)
    target, body = _name_sender(fs, sender) + file_path(request, path), StreamedBody(request)
    stored = await fs.write(target, Content(body, body.declared_size, body.digests))
    return Dropped(size=stored.item.size)


router.include_router(tus_router(_LINK + "/uploads", _open, _adapt))
