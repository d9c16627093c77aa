"""MKCOL, DELETE, MOVE and COPY."""

from dataclasses import replace

from fastapi import Response

from app.access.rights import Right
from app.api.audit_trail import note
from app.api.mounts import watched
from app.api.webdav import headers
from app.api.webdav.call import Call
from app.fs import editor_names, paths
from app.fs.drive import Place
from app.fs.moving import Transfer
from app.fs.preconditions import Precondition
from app.fs.scanning import Detail
from app.fs.staging import Stored
from app.http.body import StreamedBody
from app.runtime.errors import (
    AlreadyExistsError,
    ForbiddenError,
    MediaTypeError,
    PreconditionError,
    WrongMethodError,
)


async def mkcol(call: Call) -> Response:
    await refuse_body(call)
    await call.heed_if()
    precondition = replace(call.precondition(), overwrite=False, needs_folder=True)
    try:
        folder, _ = await call.place.fs.mkdir(call.place.path, precondition)
    except AlreadyExistsError:
        raise WrongMethodError("A file or folder is already at that path.") from None
    return Response(status_code=201, headers=call.dialect.headers_of(folder))


async def delete(call: Call) -> Response:
    place = _not_a_root(call.place)
    await refuse_body(call)
    await call.heed_if()
    is_whole = headers.depth(call.headers, "0", "infinity") == "infinity"
    if place.is_folder:
        headers.depth(call.headers, "infinity")
    folder = True if call.names_a_folder else None if is_whole else False
    await place.fs.delete(place.path, call.precondition(), folder=folder)
    return Response(status_code=204)


async def copy(call: Call) -> Response:
    is_shallow = headers.depth(call.headers, "0", "infinity") == "0"
    target, transfer = await _transfer(call)
    try:
        stored = await target.fs.copy(replace(transfer, is_shallow=is_shallow), call.place.fs)
    except AlreadyExistsError:
        raise _taken() from None
    return _reply(call, stored)


async def move(call: Call) -> Response:
    source = _not_a_root(call.place)
    if source.is_folder:
        headers.depth(call.headers, "infinity")
    target, transfer = await _transfer(call)
    try:
        if target.fs is source.fs or await _may_leave_its_space(call, target):
            return _reply(call, await target.fs.move(transfer, source.fs))
        return _reply(call, await _copy_and_delete(source, target, transfer))
    except AlreadyExistsError:
        raise _taken() from None


async def refuse_body(call: Call) -> None:
    if "content-length" in call.headers or "transfer-encoding" in call.headers:
        async for _ in StreamedBody(call.request):
            raise MediaTypeError(f"{call.request.method} takes no body.")


async def _may_leave_its_space(call: Call, target: Place) -> bool:
    """Not for a save's work folder. From its own space's trash, the document can come back."""
    rights = (await call.drive.state_of(call.place)).rights
    return Right.MOVE_OUT in rights and not editor_names.is_temporary(target.path)


async def _copy_and_delete(source: Place, target: Place, transfer: Transfer) -> Stored:
    """The original stays in its own space's trash."""
    await source.fs.confirm(Right.WRITE)
    item = transfer.precondition.require(await source.fs.stat(source.path, details=Detail(0)))
    unchanged = Precondition(item.id, if_match=(item.etag,))
    await source.fs.locks.require_movable(source.path)
    stored = await target.fs.copy(replace(transfer, precondition=unchanged), source.fs)
    await source.fs.delete(source.path, unchanged)
    return stored


async def _transfer(call: Call) -> tuple[Place, Transfer]:
    await refuse_body(call)
    source, target = call.place, _not_a_root(await call.drive.locate(call.destination()))
    note(to=paths.as_text(target.fs.context.root_path + target.path))
    if (source.fs, source.path) == (target.fs, target.path):
        raise ForbiddenError("The Destination is the item itself.")
    watched(call.request, target.fs)
    await call.heed_if(target)
    overwrite, precondition = headers.may_overwrite(call.headers), call.precondition()
    return target, Transfer(source.path, target.path, overwrite, precondition, is_exact=True)


def _not_a_root(place: Place) -> Place:
    if not place.path:
        which = "A team's or a shared folder" if place.above else "The top folder"
        raise ForbiddenError(f"{which} can't be moved, replaced or deleted.")
    return place


def _taken() -> PreconditionError:
    return PreconditionError("A file or folder is already at the Destination.")


def _reply(call: Call, stored: Stored) -> Response:
    about = call.dialect.headers_of(stored.item)
    return Response(status_code=201 if stored.is_new else 204, headers=about)
