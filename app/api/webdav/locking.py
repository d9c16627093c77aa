"""LOCK and UNLOCK."""

from fastapi import Response

from app.api.webdav import headers, xml
from app.api.webdav.call import Call
from app.api.webdav.live import active_lock
from app.api.webdav.xml import DAV
from app.fs.item import Item, Lock
from app.fs.locks import LockTerms
from app.runtime.errors import InvalidRequestError


async def lock(call: Call) -> Response:
    """With no body, it refreshes the lock that the If header names."""
    place, seconds = call.place, headers.lock_seconds(call.headers)
    info = await xml.read(call.request, "lockinfo")
    await call.heed_if()
    if info is None:
        if "if" not in call.headers:
            raise InvalidRequestError("Send a lockinfo, or the lock to refresh in the If header.")
        return _reply(call, *await place.fs.locks.extend(place.path, seconds), 200)
    scopes = [each.tag for each in info.iterfind(f"{DAV}lockscope/*")]
    is_write = info.find(f"{DAV}locktype/{DAV}write") is not None
    if not is_write or scopes not in ([f"{DAV}exclusive"], [f"{DAV}shared"]):
        raise InvalidRequestError("Ask for a write lock that is either exclusive or shared.")
    owner = info.find(f"{DAV}owner")
    terms = LockTerms(
        scopes == [f"{DAV}shared"],
        headers.depth(call.headers, "0", "infinity") == "infinity",
        seconds,
        "" if owner is None else xml.as_text(owner),
    )
    (item, is_new), taken = await place.fs.locks.take(place.path, terms, call.precondition())
    return _reply(call, item, taken, 201 if is_new else 200)


async def unlock(call: Call) -> Response:
    if not (token := call.headers.get("lock-token", "").strip("<> ")):  # Explorer may omit the <>.
        raise InvalidRequestError("Send Lock-Token.")
    is_lock_null = call.headers.get("user-agent", "").startswith("davfs2/")
    place = call.place
    await place.fs.locks.release(place.path, headers.lock_id(token), is_lock_null=is_lock_null)
    return Response(status_code=204)


def _reply(call: Call, item: Item, held: Lock, status: int) -> Response:
    """It tells only of the caller's own lock, since Finder takes the first token that it finds."""
    discovery = active_lock(held, call.href + "/" * (item.is_folder and not held.levels_up))
    body = f'<d:prop xmlns:d="DAV:"><d:lockdiscovery>{discovery}</d:lockdiscovery></d:prop>'
    token = {"lock-token": f"<{headers.lock_token(held.id)}>"}
    return Response(xml.DECLARATION + body, status, token, xml.MEDIA_TYPE)
