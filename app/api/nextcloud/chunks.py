"""Chunked uploads: MKCOL a folder, PUT numbered chunks into it, and MOVE its `.file` into place."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from fastapi import Response

from app.api.mounts import file_systems, watched
from app.api.webdav import addresses, content, headers, xml
from app.api.webdav.call import Call
from app.api.webdav.namespace import refuse_body
from app.content import ciphers
from app.fs import multipart, paths
from app.fs.filesystem import FileSystem
from app.fs.multipart import Joining
from app.fs.staging import Target
from app.fs.upload_records import Part, Plan, State
from app.http.context import store_of
from app.runtime.errors import (
    AlreadyExistsError,
    ForbiddenError,
    InvalidNameError,
    InvalidRequestError,
    NotFoundError,
    PreconditionError,
    WrongMethodError,
)
from offload import new_key

_WHOLE = ".file"
_NUMBERED = re.compile(r"([0-9]{1,18})(-[0-9]{1,18})?")
"""rclone names a chunk by its first and last byte."""
_FOLDER = "<d:resourcetype><d:collection/></d:resourcetype>"


async def serve(call: Call, names: Sequence[str]) -> Response:
    """`names` are those after `uploads/ACCOUNT`."""
    if not 1 <= len(names) <= 2:
        raise NotFoundError("There is no such upload.")
    [name], chunk, method = paths.from_names(names[:1]), "".join(names[1:]), call.request.method
    paths.check_limits((name,), store_of(call.request).settings)
    if (method, chunk) == ("MKCOL", ""):
        return await _begin(call, name)
    actor = call.caller.actor
    upload_id = multipart.id_of(store_of(call.request), actor, name)
    fs = watched(call.request, await file_systems(call.request).of_upload(actor, upload_id))
    if method == "MOVE" and chunk == _WHOLE:
        return await _join(call, fs, upload_id)
    if method == "PROPFIND":
        return await _list(call, fs, upload_id, chunk)
    if method == "PUT" and chunk:
        body = content.body_of(call.request)
        is_new = await fs.multipart.put_part(upload_id, _number(chunk), chunk, body)
        return Response(status_code=201 if is_new else 204)
    if method != "DELETE":
        raise WrongMethodError("That method is not served here.")
    if not chunk:
        await fs.multipart.abort(upload_id)
    elif not await fs.multipart.delete_part(upload_id, _number(chunk)):
        raise NotFoundError("There is no such chunk.")
    return Response(status_code=204)


def _number(chunk: str) -> int:
    if not (found := _NUMBERED.fullmatch(chunk)):
        raise InvalidNameError("A chunk's name must be its number.")
    return int(found[1])


async def _begin(call: Call, name: str) -> Response:
    """Older clients don't say yet where the file goes. The home's quota then holds its chunks."""
    await refuse_body(call)
    await call.enter(call.destination() if "destination" in call.headers else ())
    plan = Plan(
        path=call.place.path or (name,),
        cipher=ciphers.choose(store_of(call.request).settings, None).name,
        device=None,
        modified_at=None,
        overwrite=True,
        metadata="",
        file_key=new_key(),
    )
    size = headers.length(call.headers, "OC-Total-Length")
    try:
        await call.place.fs.multipart.begin_parts(plan, name=name, size=size or 0)
    except AlreadyExistsError as error:
        raise WrongMethodError(error.detail) from None
    return Response(status_code=201)


async def _list(call: Call, fs: FileSystem, upload_id: bytes, chunk: str) -> Response:
    """Every client needs just these properties. More would mislead the Android app."""
    await xml.read(call.request, "propfind")
    depth = headers.depth(call.headers, "0", "1", "infinity")
    parts = await fs.multipart.parts(upload_id)

    def about(href: str, size: int) -> str:
        found = ["<d:resourcetype/>", f"<d:getcontentlength>{size}</d:getcontentlength>"]
        return xml.response(href, xml.propstat(found, 200))

    if chunk:
        with contextlib.suppress(StopIteration):
            return xml.multistatus(
                [about(call.href, next(p.size for p in parts if p.name == chunk))]
            )
        raise NotFoundError("There is no such chunk.")
    responses = [xml.response(f"{call.href}/", xml.propstat([_FOLDER], 200))]
    if depth != "0":
        responses += [about(addresses.child(call.href, part.name), part.size) for part in parts]
    return xml.multistatus(responses)


async def _join(call: Call, fs: FileSystem, upload_id: bytes) -> Response:
    """Every condition is about the destination, since `.file` has no ETag."""
    await refuse_body(call)
    await call.enter(call.destination())
    if not (place := call.place).path:
        raise ForbiddenError("A folder has this name.")
    await call.heed_if()
    overwrite = headers.may_overwrite(call.headers)
    target = Target(
        place.path, replace(call.precondition(), overwrite=overwrite, needs_folder=True)
    )
    size, given = headers.length(call.headers, "OC-Total-Length"), call.headers
    digests, modified_at = headers.checksums(given), headers.modified_at(given)

    def choose(_: State, parts: list[Part]) -> Joining:
        _require_whole(parts, size)
        return Joining(parts, digests, modified_at)

    try:
        stored = await fs.multipart.join(upload_id, place.fs.context, target, choose)
    except AlreadyExistsError as error:
        raise PreconditionError(error.detail) from None
    return content.written(call, stored)


def _require_whole(parts: Sequence[Part], size: int | None) -> None:
    """Without a size to go by, the numbers must count up from 0 or 1, or be the chunks' offsets."""
    *offsets, total = accumulate((part.size for part in parts), initial=0)
    if size is not None and size != total:
        raise InvalidRequestError(f"The chunks hold {total} bytes, and the file has {size}.")
    counted = list(range(len(parts) + 1))
    is_in_step = [part.number for part in parts] in (offsets, counted[:-1], counted[1:])
    if size is None and not (parts and is_in_step):
        raise InvalidRequestError("A chunk is missing. Send it, and then try again.")
