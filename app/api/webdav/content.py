"""GET, HEAD and PUT."""

from collections.abc import AsyncIterator
from dataclasses import replace

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from app.api.webdav import headers
from app.api.webdav.call import Call
from app.fs.scanning import Detail
from app.fs.staging import Stored
from app.fs.writing import Content
from app.http.body import StreamedBody
from app.http.download import reply_for
from app.runtime.errors import BrokenUploadError, InvalidRequestError, WrongMethodError
from offload.format import Buffer

_MAKES_FOLDERS = ("x-nc-webdav-automkcol", "x-nc-webdav-auto-mkcol")


async def get(call: Call) -> Response:
    place = call.place
    await call.heed_if()
    if place.is_folder:
        await place.fs.stat(place.path, details=Detail(0))
        return PlainTextResponse("This is a WebDAV folder. Open it with a WebDAV client.\n")
    file = await place.fs.open(place.path)
    reply = await reply_for(call.request, file, by_own_time=True)
    reply.headers.update(call.dialect.headers_of(file.item))
    return reply


async def put(call: Call) -> Response:
    place, given = call.place, call.headers
    if call.names_a_folder or not place.path:
        raise WrongMethodError("PUT stores a file. MKCOL makes a folder.")
    if "oc-chunked" in given:
        raise InvalidRequestError("A part of a file can't be written here.")
    await call.heed_if()
    size = headers.length(given, "OC-Total-Length")
    content = replace(body_of(call.request, size), modified_at=headers.modified_at(given))
    needs_folder = not any(given.get(name) == "1" for name in _MAKES_FOLDERS)
    precondition = replace(call.precondition(), needs_folder=needs_folder)
    return written(call, await place.fs.write(place.path, content, precondition))


def body_of(request: Request, size: int | None = None) -> Content:
    """Finder gives a chunked body's size apart, which shows if a proxy has dropped the body."""
    if size is None:
        size = headers.length(request.headers, "X-Expected-Entity-Length")
    body = StreamedBody(request, headers.checksums(request.headers))
    if size is None:
        return Content(body, body.declared_size, body.digests)

    async def whole() -> AsyncIterator[Buffer]:
        count = 0
        async for chunk in body:
            count += len(chunk)
            yield chunk
        if count != size:
            raise BrokenUploadError(f"The file has {size} bytes, but {count} came.")

    return Content(whole(), size, body.digests)


def written(call: Call, stored: Stored) -> Response:
    about = call.headers_of(stored.item)
    if "x-oc-mtime" in call.headers:
        about["x-oc-mtime"] = "accepted"
    return Response(status_code=201 if stored.is_new else 204, headers=about)
