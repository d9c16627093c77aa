"""All that is under /remote.php/: the drive, and chunked uploads."""

from fastapi import Request, Response

from app.api.mounts import file_systems
from app.api.nextcloud import chunks
from app.api.nextcloud.dialect import NEXTCLOUD, checksum_list, is_under
from app.api.webdav import addresses, basic
from app.api.webdav.call import Call
from app.api.webdav.headers import CHECKSUM_TYPES
from app.api.webdav.namespace import refuse_body
from app.api.webdav.route import DavRoute
from app.api.webdav.routes import HANDLERS, dispatch
from app.fs.tree import require_file
from app.http import recent_callers
from app.runtime.errors import InvalidRequestError, NotFoundError, WrongMethodError


async def _recalculate(call: Call) -> Response:
    """rclone asks for a checksum this way where a listing gave none."""
    if (kind := call.headers.get("x-recalculate-hash", "").upper()) == "":
        raise WrongMethodError("A part of a file can't be written. Send all of it by PUT.")
    if (name := CHECKSUM_TYPES.get(kind)) is None:
        raise InvalidRequestError(f"X-Recalculate-Hash must be one of {', '.join(CHECKSUM_TYPES)}.")
    await refuse_body(call)
    file = require_file(await call.place.fs.stat(call.place.path))
    assert file.version is not None
    checksums = file.checksums
    if checksums is None or name not in checksums.digests:
        checksums = await file_systems(call.request).late_digests.of(file.version, name)
    [wanted] = [each for each in checksum_list(checksums) if each.startswith(f"{kind}:")]
    return Response(status_code=204, headers={"oc-checksum": wanted})


_HANDLERS = {**HANDLERS, "PATCH": _recalculate}


async def _serve(request: Request) -> Response:
    caller = await basic.caller_of_transfer(request)
    names, href = addresses.of_request(request)
    call = Call(request, caller, NEXTCLOUD, href)
    if (depth := NEXTCLOUD.depth_of_top(names, caller)) is not None:
        return await dispatch(call, names[depth:], _HANDLERS)
    if is_under(names, "uploads", caller):
        return await chunks.serve(call, names[4:])
    if names[1:] == ["dav"] and request.method == "GET":  # The Android app tries its token here.
        await recent_callers.confirm(request)
        return Response()
    raise NotFoundError(f"Your files are at /remote.php/dav/files/{caller.account.name}/.")


drive = DavRoute("/remote.php", _serve)
