"""The drive at /dav/."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from fastapi import APIRouter, Request, Response

from app.api.auth import Caller
from app.api.webdav import addresses, basic, content, live, locking, namespace, propfind, proppatch
from app.api.webdav.call import Call, Dialect
from app.api.webdav.route import ABILITIES, DavRoute
from app.fs import paths
from app.runtime.errors import WrongMethodError

Handlers = Mapping[str, Callable[[Call], Awaitable[Response]]]

HANDLERS: Handlers = {
    "GET": content.get,
    "PUT": content.put,
    "MKCOL": namespace.mkcol,
    "DELETE": namespace.delete,
    "COPY": namespace.copy,
    "MOVE": namespace.move,
    "PROPFIND": propfind.propfind,
    "PROPPATCH": proppatch.proppatch,
    "LOCK": locking.lock,
    "UNLOCK": locking.unlock,
}


async def dispatch(call: Call, names: Sequence[str], handlers: Handlers) -> Response:
    if (handler := handlers.get(call.request.method)) is None:
        raise WrongMethodError("That method is not served here.")
    await call.enter(paths.from_names(names))
    return await handler(call)


def _depth_of_top(names: Sequence[str], _: Caller) -> int | None:
    return 1 if names and names[0] == "dav" else None


_PLAIN = Dialect(_depth_of_top, live.PROPERTIES, lambda _: {})


async def _serve(request: Request) -> Response:
    caller = await basic.caller_of_transfer(request)
    names, href = addresses.of_request(request)
    return await dispatch(Call(request, caller, _PLAIN, href), names[1:], HANDLERS)


drive = DavRoute("/dav", _serve)
router = APIRouter(include_in_schema=False)


@router.options("/")
async def describe_server() -> Response:
    """Explorer asks here whether the server speaks WebDAV, whichever folder it is to mount."""
    return Response(headers=ABILITIES | {"allow": "OPTIONS, GET, HEAD"})
