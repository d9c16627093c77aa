"""Many small files in one request, in either direction. Their contents follow one another."""

import asyncio
import base64
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from app.api.mounts import Files
from app.api.preconditions import UNCONDITIONAL, refuse_tus_headers
from app.api.rest.schemas import FileTime, StoredFile, StoredFiles
from app.content.blob_writer import EMBEDDED_UP_TO
from app.content.version_reader import Chunk
from app.fs import paths
from app.fs.preconditions import NONE, Precondition
from app.fs.reading import OpenFile
from app.fs.staging import Target
from app.fs.writing import Content
from app.http.body import BufferedBody
from app.http.download import send_body
from app.runtime.clock import as_moment
from app.runtime.errors import DigestMismatchError, InvalidRequestError, TooLargeError
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["files"], dependencies=[UNCONDITIONAL])

MOST_FILES = 200
_MOST_INDEX_BYTES = 256 << 10
_READ_AT_ONCE = 16
_ABSENT = Precondition(if_none_match=("*",))
_BYTES: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}

ETag = Annotated[str, Field(pattern=r'^"?[0-9a-f]{32}"?$')]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    size: int = Field(ge=0, le=EMBEDDED_UP_TO)
    modified_at: FileTime | None = None
    sha256: str | None = None
    overwrite: bool = True
    etag: ETag | None = None

    @property
    def target(self) -> Target:
        if self.etag is not None and not self.overwrite:
            raise InvalidRequestError("A file can have an etag or overwrite: false, but not both.")
        unchanged = self.etag and Precondition(if_match=(self.etag.strip('"'),))
        return Target(paths.parse(self.path), unchanged or (NONE if self.overwrite else _ABSENT))


_INDEX = TypeAdapter(
    Annotated[list[_Entry], Field(min_length=1, max_length=MOST_FILES, fail_fast=True)]
)


class WantedFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    etag: ETag = Field(description="412 unless this is the file's current version.")


class WantedFiles(BaseModel):
    model_config = ConfigDict(extra="forbid")

    items: list[WantedFile] = Field(min_length=1, max_length=MOST_FILES)


@router.post("/bundles", status_code=201, openapi_extra={"requestBody": _BYTES})
async def store_bundle(
    fs: Files, request: Request, cipher: str | None = None, device: Kind | None = None
) -> StoredFiles:
    """Store all of these files, or none. The body is a line of JSON, and then their contents."""
    refuse_tus_headers(request)
    body = BufferedBody(request)
    try:
        index = _INDEX.validate_json(await body.line(_MOST_INDEX_BYTES))
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()[:10]]
        raise RequestValidationError(faults) from None

    async def contents() -> AsyncIterator[Content]:
        for entry in index:
            yield _content(entry, await body.exactly(entry.size), cipher, device)
        await body.require_end()

    stored = await fs.write_each([entry.target for entry in index], contents())
    return StoredFiles(items=[StoredFile.of(each.item) for each in stored])


def _content(entry: _Entry, data: bytes, cipher: str | None, device: Kind | None) -> Content:
    async def chunks() -> AsyncIterator[bytes]:
        yield data

    digests = {} if entry.sha256 is None else {"sha-256": entry.sha256}
    if digests and entry.sha256 != base64.b64encode(hashlib.sha256(data).digest()).decode():
        raise DigestMismatchError("A file doesn't match its sha256, in base64. Nothing was kept.")
    moment = as_moment(entry.modified_at) if entry.modified_at else None
    return Content(chunks(), entry.size, digests, cipher, device, moment)


@router.post("/bundles/fetch", response_class=Response, responses={200: _BYTES})
async def fetch_bundle(wanted: WantedFiles, fs: Files) -> Response:
    """The contents of these files, one after another."""
    asked = [(paths.parse(each.path), each.etag.strip('"')) for each in wanted.items]
    files = await fs.open_each(asked)
    if not all(file.content.is_small for file in files):
        raise TooLargeError(f"A file in a bundle can have {EMBEDDED_UP_TO} bytes at most.")
    return _BundleReply(files)


class _BundleReply(Response):
    """Damage that is found after the first files breaks the connection short of the length."""

    def __init__(self, files: Sequence[OpenFile]) -> None:
        self._files = files
        length = sum(file.item.size for file in files)
        headers = {"content-length": str(length), "x-accel-buffering": "no"}
        super().__init__(headers=headers, media_type="application/octet-stream")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._chunks()) as chunks:
            first = await anext(chunks)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            if await send_body(first, chunks, receive, send):
                await send({"type": "http.response.body"})

    async def _chunks(self) -> AsyncGenerator[Chunk, None]:
        for start in range(0, len(self._files), _READ_AT_ONCE):
            some = self._files[start : start + _READ_AT_ONCE]
            yield b"".join(await asyncio.gather(*(file.content.whole() for file in some)))
