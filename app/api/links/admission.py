"""Who may use a link: whoever has its secret and, if it has a password, that or a grant."""

import base64
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response

from app.api.audit_trail import note
from app.api.clients import client_of
from app.api.mounts import file_systems, watched
from app.fs.filesystem import FileSystem
from app.http.context import is_encrypted, store_of
from app.links import actors, passwords, visit_grants, visits
from app.links.records import Kind
from app.links.visit_grants import Grant
from app.links.visits import Visit
from app.runtime.errors import LinkPasswordError, NotFoundError

_COOKIE = "strongroom_link"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="Strongroom link", charset="UTF-8"'}


async def check_password(
    request: Request, visit: Visit, password: str | None, *, challenge: bool = False
) -> None:
    stored, headers = visit.share.password_hash, _CHALLENGE if challenge else None
    if stored is None:
        return
    if not password:
        raise LinkPasswordError("This link needs its password.", headers)
    if not await passwords.is_right(
        visit.store, client_of(request), visit.share.id, stored, password
    ):
        raise LinkPasswordError("The password is wrong.", headers)


def set_cookie(request: Request, response: Response, grant: Grant) -> None:
    """The cookie has no expiry, since its grant is also renewed when no reply can update it."""
    response.set_cookie(
        _COOKIE,
        grant.secret,
        path=f"{store_of(request).settings.base_path}/api/v1/links/{request.path_params['secret']}",
        secure=is_encrypted(request),
        httponly=True,
        samesite="lax",
    )


async def open_link(request: Request, visit: Visit) -> FileSystem:
    return watched(request, await file_systems(request).open(actors.actor_for(visit.share)))


async def _begin_visit(request: Request, secret: str) -> Visit:
    visit = await visits.begin(store_of(request), secret, request.cookies.get(_COOKIE))
    share = visit.share
    note(
        link_id=share.id,
        link_owner=share.owner,
        space=share.space_id.hex(),
        under=visit.path,
        detail=f"link of {share.owner}",
    )
    if visit.is_used_up:
        raise visit_grants.used_up()
    return visit


Unchecked = Annotated[Visit, Depends(_begin_visit)]
"""The link works, but its password is not yet checked."""


@dataclass(frozen=True)
class _Admit:
    kind: Kind | None = None
    challenge: bool = False
    """A challenge makes a browser ask in a dialog of its own, even for a page's `fetch`."""

    async def __call__(self, request: Request, visit: Unchecked) -> Visit:
        if self.kind not in (None, visit.share.kind):
            raise NotFoundError(f"This is not a {self.kind} link.")
        if visit.grant is None:
            await check_password(request, visit, _basic_password(request), challenge=self.challenge)
        elif visit.grant.due_for_renewal:
            await visit.renew(visit.grant)
        return visit


Admitted = Annotated[Visit, Depends(_Admit())]
Browsing = Annotated[Visit, Depends(_Admit("download"))]
Downloading = Annotated[Visit, Depends(_Admit("download", challenge=True))]
Dropping = Annotated[Visit, Depends(_Admit("drop"))]


def _basic_password(request: Request) -> str | None:
    """The password of HTTP Basic. The user name is ignored."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        password = base64.b64decode(encoded).partition(b":")[2]
    except ValueError:
        return None
    try:
        return password.decode()
    except UnicodeDecodeError:
        return password.decode("latin-1")  # Python's requests library sends Latin-1.
