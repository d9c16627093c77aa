"""PutObject and CopyObject."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from urllib.parse import unquote_to_bytes

from fastapi import Response

from app.api.audit_trail import note
from app.api.s3 import attributes, checksums, conditions, xml
from app.api.s3.call import Call, decoded
from app.api.s3.checksums import Checksum
from app.api.s3.errors import invalid_argument, invalid_request
from app.api.s3.payload import Hashed
from app.fs.buckets import Attributes, Object
from app.fs.object_keys import Key
from app.fs.reading import OpenFile
from app.fs.writing import Content
from offload.format import Buffer

_CHANGES = {"x-amz-storage-class", "x-amz-server-side-encryption", "x-amz-checksum-algorithm"}


async def put(call: Call) -> Response:
    given, payload = attributes.given(call.headers), call.payload()
    stored = await _store(call, payload, payload.size, given, payload.algorithm)
    checksum = payload.checksum.headers if payload.checksum else {}
    return Response(
        headers={
            "etag": attributes.etag(stored),
            **checksum,
            **attributes.encryption_of(stored.item),
        }
    )


async def copy(call: Call) -> Response:
    """The copy has its own MD5 for an ETag, whatever the source's was."""
    replaces = {name: _is_replaced(call, name) for name in ("metadata", "tagging")}
    key, source, file = await open_source(call)
    if key == call.key and not replaces["metadata"] and not call.headers.keys() & _CHANGES:
        raise invalid_request("An object can be copied onto itself only to change its metadata.")
    kept = source.attributes.get("headers") or {
        "content-type": attributes.headers_of(source)["content-type"]
    }
    given = {
        "headers": attributes.given_headers(call.headers) if replaces["metadata"] else kept,
        "tags": attributes.given_tags(call.headers)
        if replaces["tagging"]
        else source.attributes.get("tags", {}),
    }
    asked = (
        call.headers.get("x-amz-checksum-algorithm")
        or (source.attributes.get("checksum") or [None])[0]
    )
    algorithm, size = checksums.named(asked) if asked else None, attributes.size(source)
    async with chunks_of(file, 0, size) as chunks:
        stored = await _store(
            call, Hashed(call.store, chunks, filter(None, [algorithm])), size, given, algorithm
        )
    about = {"ETag": attributes.etag(stored), "LastModified": xml.time(stored.item.changed_at)}
    if checksum := stored.attributes.get("checksum"):
        about |= Checksum(*checksum).fields
    return xml.reply(
        "CopyObjectResult",
        xml.fields(about),
        headers=attributes.encryption_of(stored.item),
    )


async def open_source(call: Call) -> tuple[Key, Object, OpenFile | None]:
    await call.read(0)
    path, _, query = call.headers["x-amz-copy-source"].partition("?")
    if query not in ("", "versionId=null"):
        raise invalid_argument("An object's only version is null.")
    bucket, _, text = (
        decoded(unquote_to_bytes(path.encode("latin-1"))).removeprefix("/").partition("/")
    )
    if not text:
        raise invalid_argument("Write x-amz-copy-source as BUCKET/KEY.")
    note(detail="in a copy")
    found, file = await call.buckets.open(key := Key.parse(bucket, text))
    conditions.require_source(call.headers, found)
    return key, found, file


@asynccontextmanager
async def chunks_of(
    file: OpenFile | None, start: int, stop: int
) -> AsyncIterator[AsyncIterator[Buffer]]:
    async def nothing() -> AsyncIterator[Buffer]:
        yield b""

    if file is None:
        yield nothing()
        return
    async with file.content as download, aclosing(download.read(start, stop)) as chunks:
        yield chunks


async def _store(
    call: Call, body: Hashed, size: int | None, given: Attributes, algorithm: str | None
) -> Object:
    key, precondition = call.key, await conditions.for_write(call)
    if key.is_marker:
        async for chunk in body:
            if chunk:
                raise invalid_argument(
                    'A key that ends in "/" is a folder here, and holds no bytes.'
                )
        return Object(await call.buckets.put_marker(key, given, precondition), given)

    async def chunks() -> AsyncIterator[Buffer]:
        async for chunk in body:
            yield chunk
        content.digests.update(body.digests)
        given["etag"] = body.etag
        if algorithm:
            given["checksum"] = Checksum(algorithm, body.values[algorithm])

    cipher, modified_at = attributes.cipher(call.headers), attributes.modified_at(given)
    content = Content(chunks(), size or 0, {}, cipher, None, modified_at, {"attributes": given})
    return Object(await call.buckets.put(key, content, precondition), given)


def _is_replaced(call: Call, what: str) -> bool:
    directive = call.headers.get(f"x-amz-{what}-directive", "COPY").upper()
    if directive not in ("COPY", "REPLACE"):
        raise invalid_argument(f"x-amz-{what}-directive must be COPY or REPLACE.")
    return directive == "REPLACE"
