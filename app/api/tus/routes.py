"""The routes of tus 1.0, for accounts and for any other kind of sender."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from fastapi import APIRouter, Depends, Request, Response

from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.api.rest.access import SpaceName, open_as_asked, require_writing
from app.api.tus import headers as tus
from app.fs import paths, resumable
from app.fs.resumable import State
from app.fs.resuming import Resumable
from app.fs.sender import Sender
from app.http.body import SCOPE_KEY, StreamedBody
from app.http.context import OpenStore, store_of
from app.http.ids import parse_id
from app.http.middleware import MORE_HEADERS
from app.runtime.errors import (
    DamagedError,
    ForbiddenError,
    InvalidRequestError,
    MediaTypeError,
    NotFoundError,
)
from offload.format import Buffer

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


def tus_router(prefix: str, sender_dependency: Callable[..., Awaitable[Sender]]) -> APIRouter:
    """Uploads are made at `prefix`, and live below it."""
    router = APIRouter(prefix=prefix, tags=["uploads"], dependencies=[Depends(_speak_tus)])
    from_whom = Depends(sender_dependency)

    async def existing(
        request: Request, upload_id: str, store: OpenStore, sender: Annotated[Sender, from_whom]
    ) -> Resumable:
        upload = Resumable(store, sender, parse_id(upload_id, "upload"))
        load = partial(resumable.load, upload_id=upload.id, sender_id=sender.id)
        with contextlib.suppress(NotFoundError, DamagedError):  # The route says so, if it minds.
            state = await store.read(sender.space_id, load)
            note(path=paths.as_text(state.plan.path), was_finished=state.finished)
            tus.check_as_created(request.headers, state.plan)
        return upload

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
    async def create_upload(request: Request, sender: Annotated[Sender, from_whom]) -> Response:
        """Begin an upload. `path` in Upload-Metadata says where the file goes."""
        return await _create(request, sender)

    @router.get("/{upload_id}", response_class=Response, openapi_extra=_documented())
    async def get_upload(upload: Annotated[Resumable, Depends(existing)]) -> Response:
        """By HEAD too. Upload-Offset says where to go on."""
        # A client that lost its connection is quick to ask, while we are still saving what came.
        if (ended := _appending.get(upload.id)) is not None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _SETTLING_SECONDS)
        state = await upload.state()
        note(finished=state.finished)
        return Response(headers=tus.description(state))

    appending = _documented("Upload-Offset", "Upload-Length", "Upload-Checksum", body=True)

    @router.patch("/{upload_id}", status_code=204, openapi_extra=appending)
    async def append_to_upload(
        request: Request, upload: Annotated[Resumable, Depends(existing)]
    ) -> Response:
        """Add bytes. The reply to the last of them comes once the file is listed."""
        if not tus.carries_bytes(request.headers):
            raise MediaTypeError(f"Send Content-Type: {tus.BODY_TYPE}.")
        if (offset := tus.number(request.headers, "Upload-Offset")) is None:
            raise InvalidRequestError("Send Upload-Offset.")
        state = await _append(request, upload, offset)
        note(finished=state.finished)
        return Response(status_code=204, headers=tus.progress(state))

    @router.delete("/{upload_id}", status_code=204, openapi_extra=_documented())
    async def cancel_upload(upload: Annotated[Resumable, Depends(existing)]) -> None:
        """Give up what has come. A file that was finished stays."""
        await upload.cancel()

    return router


async def _create(request: Request, sender: Sender) -> Response:
    store, headers = store_of(request), request.headers
    length, plan = tus.length_at_creation(headers), tus.plan(headers, store.settings)
    note(path=paths.as_text(plan.path))
    has_body = "transfer-encoding" in headers or headers.get("content-length", "0").strip("0")
    if has_body and not tus.carries_bytes(headers):
        raise MediaTypeError(f"Send the first bytes as Content-Type: {tus.BODY_TYPE}.")
    if tus.number(headers, "Upload-Offset"):
        raise InvalidRequestError("An upload begins at offset 0. Send the rest of one by PATCH.")
    upload, state = await Resumable.begin(store, sender, plan, length)
    try:
        if has_body:
            state = await _append(request, upload, 0)
        elif length == 0:
            state = await upload.state()
    except Exception:
        with contextlib.suppress(NotFoundError):
            await upload.cancel()  # Its client will never learn where it is.
        raise
    note(finished=state.finished)
    place = (
        f"{store.settings.base_path}{quote(request.scope['path'].rstrip('/'))}/{upload.id.hex()}"
    )
    return Response(status_code=201, headers=tus.progress(state) | {"location": place})


async def _append(request: Request, upload: Resumable, offset: int) -> State:
    body = StreamedBody(request)
    ended = _appending[upload.id] = asyncio.Event()
    try:
        return await upload.append(
            offset,
            tus.checked(request.headers, _without_trailer(request, body)),
            declared_size=body.declared_size,
            length=tus.number(request.headers, "Upload-Length"),
            all_or_nothing=body.has_digest or "upload-checksum" in request.headers,
        )
    finally:
        ended.set()


async def _without_trailer(request: Request, body: AsyncIterable[Buffer]) -> AsyncIterator[Buffer]:
    async for chunk in body:
        yield chunk
    if request.scope[SCOPE_KEY].has_trailer(b"upload-checksum"):
        raise InvalidRequestError(tus.TRAILER_REFUSAL)


async def _account(request: Request, caller: SignedIn, space: SpaceName = None) -> Sender:
    store, account = store_of(request), caller.account
    if caller.read_only:  # Even HEAD may finish an upload.
        raise ForbiddenError("This token may only read.")
    if "upload_id" in request.path_params:
        upload_id = parse_id(request.path_params["upload_id"], "upload")
        found = await store.catalogue.read(lambda db: resumable.space_of(db, upload_id, account.id))
        if space and (await open_as_asked(store, account, space)).id != found:
            raise NotFoundError("There is no such upload in that space.")
        space = found.hex()
    return require_writing(await open_as_asked(store, account, space)).sender


router = tus_router("/api/v1/uploads", _account)
