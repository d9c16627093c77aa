"""The routes of tus 1.0, for accounts and for drop links."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from fastapi import APIRouter, Depends, Request, Response

from app.access.rights import Right
from app.api.auth import Authenticated
from app.api.mounts import SpaceName, file_systems, open_space, watched
from app.api.tus import headers as tus
from app.fs.filesystem import FileSystem
from app.fs.upload_records import Plan, State
from app.fs.writing import Content
from app.http.body import SCOPE_KEY, StreamedBody
from app.http.context import OpenStore, store_of
from app.http.ids import parse_id
from app.http.middleware import MORE_HEADERS
from app.runtime.errors import DamagedError, InvalidRequestError, MediaTypeError, NotFoundError
from offload.format import Buffer

Adapt = Callable[[FileSystem, Plan], Plan]
"""An entrance's own rules for a new upload's plan."""

_SETTLING_SECONDS = 1
_appending: WeakValueDictionary[bytes, asyncio.Event] = WeakValueDictionary()
"""Set when this process's latest request to append to an upload has ended."""


def _documented(*names: str, body: bool = False) -> dict[str, Any]:
    version = {"required": True, "schema": {"type": "string", "enum": [tus.VERSION]}}
    parameters = [{"name": "Tus-Resumable", "in": "header", **version}]
    parameters += [{"name": name, "in": "header", "schema": {"type": "string"}} for name in names]
    content = {tus.BODY_TYPE: {"schema": {"type": "string", "format": "binary"}}}
    return {"parameters": parameters} | ({"requestBody": {"content": content}} if body else {})


async def _speak_tus(request: Request) -> None:
    request.scope[MORE_HEADERS].append((b"tus-resumable", tus.VERSION.encode()))
    if request.method != "OPTIONS":
        tus.check_understood(request.headers)


def tus_router(
    prefix: str, opening: Callable[..., Awaitable[FileSystem]], adapt: Adapt
) -> APIRouter:
    """Uploads are created at `prefix`. The dependency `opening` gives their file system."""
    router = APIRouter(prefix=prefix, tags=["uploads"], dependencies=[Depends(_speak_tus)])
    opened = Depends(opening)

    async def existing(
        request: Request, upload_id: str, fs: Annotated[FileSystem, opened]
    ) -> bytes:
        chosen = parse_id(upload_id, "upload")
        with contextlib.suppress(DamagedError):  # A damaged upload can still be cancelled.
            tus.check_as_created(request.headers, (await fs.uploads.get(chosen)).plan)
        return chosen

    @router.options("", status_code=204, include_in_schema="{" not in prefix)
    async def describe_uploads(store: OpenStore) -> Response:
        """The version of tus, its extensions and the largest file."""
        return Response(status_code=204, headers=tus.abilities(store.settings))

    creation = ("Upload-Length", "Upload-Defer-Length", "Upload-Metadata", "Upload-Checksum")

    @router.post("/", status_code=201, response_class=Response, include_in_schema=False)
    @router.post(
        "",
        status_code=201,
        response_class=Response,
        openapi_extra=_documented(*creation, body=True),
    )
    async def create_upload(request: Request, fs: Annotated[FileSystem, opened]) -> Response:
        """Begin an upload. `path` or `filename` in Upload-Metadata says where the file goes."""
        return await _create(request, fs, adapt)

    @router.get("/{upload_id}", response_class=Response, openapi_extra=_documented())
    async def get_upload(
        fs: Annotated[FileSystem, opened], upload: Annotated[bytes, Depends(existing)]
    ) -> Response:
        """Give an upload's state, by GET or HEAD. Upload-Offset says where to go on."""
        # A client that lost its connection is quick to ask, while we are still saving what came.
        if (ended := _appending.get(upload)) is not None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _SETTLING_SECONDS)
        state = await fs.uploads.complete(upload)
        return Response(headers=tus.description(state))

    appending = _documented("Upload-Offset", "Upload-Length", "Upload-Checksum", body=True)

    @router.patch("/{upload_id}", status_code=204, openapi_extra=appending)
    async def append_to_upload(
        request: Request,
        fs: Annotated[FileSystem, opened],
        upload: Annotated[bytes, Depends(existing)],
    ) -> Response:
        """Add bytes. The reply to the last of them comes once the file is listed."""
        if not tus.carries_bytes(request.headers):
            raise MediaTypeError(f"Send Content-Type: {tus.BODY_TYPE}.")
        if (offset := tus.number(request.headers, "Upload-Offset")) is None:
            raise InvalidRequestError("Send Upload-Offset.")
        state = await _append(request, fs, upload, offset)
        return Response(status_code=204, headers=tus.progress(state))

    @router.delete("/{upload_id}", status_code=204, openapi_extra=_documented())
    async def cancel_upload(
        fs: Annotated[FileSystem, opened], upload: Annotated[bytes, Depends(existing)]
    ) -> None:
        """Discard the bytes received so far. A file that was finished stays."""
        await fs.uploads.abort(upload)

    return router


async def _create(request: Request, fs: FileSystem, adapt: Adapt) -> Response:
    await fs.confirm(Right.ADD)  # A missing right is reported before any other fault.
    store, headers = store_of(request), request.headers
    length, plan = tus.length_at_creation(headers), adapt(fs, tus.plan(headers, store.settings))
    has_body = "transfer-encoding" in headers or headers.get("content-length", "0").strip("0")
    if has_body and not tus.carries_bytes(headers):
        raise MediaTypeError(f"Send the first bytes as Content-Type: {tus.BODY_TYPE}.")
    if tus.number(headers, "Upload-Offset"):
        raise InvalidRequestError("An upload begins at offset 0. Send the rest of one by PATCH.")
    state = await fs.uploads.begin(plan, length)
    try:
        if has_body:
            state = await _append(request, fs, state.id, 0)
        elif length == 0:
            state = await fs.uploads.complete(state.id)
    except Exception:
        with contextlib.suppress(NotFoundError):
            await fs.uploads.abort(state.id)  # The client never learns this upload's URL.
        raise
    place = f"{store.settings.base_path}{quote(request.scope['path'].rstrip('/'))}/{state.id.hex()}"
    return Response(status_code=201, headers=tus.progress(state) | {"location": place})


async def _append(request: Request, fs: FileSystem, upload_id: bytes, offset: int) -> State:
    body, length = StreamedBody(request), tus.number(request.headers, "Upload-Length")
    chunks, digests = tus.checked(request.headers, _without_trailer(request, body))
    content = Content(chunks, body.declared_size, body.digests | digests)
    ended = _appending[upload_id] = asyncio.Event()
    try:
        return await fs.uploads.append(upload_id, offset, content, length)
    finally:
        ended.set()


async def _without_trailer(request: Request, body: AsyncIterable[Buffer]) -> AsyncIterator[Buffer]:
    async for chunk in body:
        yield chunk
    if request.scope[SCOPE_KEY].has_trailer(b"upload-checksum"):
        raise InvalidRequestError(tus.TRAILER_REFUSAL)


async def _account(request: Request, caller: Authenticated, space: SpaceName = None) -> FileSystem:
    if "upload_id" not in request.path_params:
        return await open_space(request, caller.actor, space)
    upload_id, mounts = parse_id(request.path_params["upload_id"], "upload"), file_systems(request)
    fs = await mounts.of_upload(caller.actor, upload_id)
    if space:
        named = await mounts.open(caller.actor, space)
        if named.context.mount_id != fs.context.mount_id:
            raise NotFoundError("There is no such upload in that space.")
    return watched(request, fs)


def _refuse_sender(_: FileSystem, plan: Plan) -> Plan:
    if tus.sender(plan) is not None:
        raise InvalidRequestError("Only a drop link takes a sender in Upload-Metadata.")
    return plan


router = tus_router("/api/v1/uploads", _account, _refuse_sender)
