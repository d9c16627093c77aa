"""Who may use a link: whoever has its secret and, if it has a password, that or a grant."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from sqlalchemy import Connection

from app.api.audit_trail import note
from app.api.links import passwords
from app.fs.paths import TreePath
from app.http import rechecks
from app.http.context import is_encrypted, store_of
from app.links import records, visits
from app.links.records import Kind, Share
from app.links.visits import Grant
from app.runtime.errors import LinkPasswordError, NotFoundError
from app.store.store import Store

_COOKIE = "strongroom_link"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="Strongroom link", charset="UTF-8"'}


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    secret: str
    share: Share
    path: TreePath
    grant: Grant | None

    @property
    def store(self) -> Store:
        return store_of(self.request)

    async def check_password(self, password: str | None, *, challenge: bool = False) -> None:
        stored, headers = self.share.password_hash, _CHALLENGE if challenge else None
        if stored is None:
            return
        if not password:
            raise LinkPasswordError("This link needs its password.", headers)
        if not await passwords.is_right(self.request, self.share.id, stored, password):
            raise LinkPasswordError("The password is wrong.", headers)

    def set_cookie(self, response: Response, grant: Grant) -> None:
        """It has no age of its own, since the grant's is renewed while no reply could say so."""
        response.set_cookie(
            _COOKIE,
            grant.secret,
            path=f"{self.store.settings.base_path}/api/v1/links/{self.secret}",
            secure=is_encrypted(self.request),
            httponly=True,
            samesite="lax",
        )


async def _arrive(request: Request, secret: str) -> Visit:
    store, cookie = store_of(request), request.cookies.get(_COOKIE)

    def look(db: Connection) -> Visit:
        share, path = records.live_by_secret(db, store.vault.ring, secret)
        grant = visits.find(db, store.vault.ring, share.id, cookie) if cookie else None
        return Visit(request, secret, share, path, grant)

    visit = await store.catalogue.read(look)
    share, grant = visit.share, visit.grant
    note(
        link_id=share.id,
        space=share.space_id.hex(),
        under=visit.path,
        detail=f"link of {share.owner}",
    )
    if share.downloads_left == 0 and not (grant and grant.counted):
        raise visits.used_up()
    rechecks.add(
        request,
        lambda: store.catalogue.read(lambda db: records.live(db, store.vault.ring, share.id)),
    )
    return visit


AtTheDoor = Annotated[Visit, Depends(_arrive)]
"""The link works, but its password is not yet checked."""


@dataclass(frozen=True)
class _Admit:
    kind: Kind | None = None
    challenge: bool = False
    """A challenge makes a browser ask in a dialog of its own, even for a page's `fetch`."""

    async def __call__(self, visit: AtTheDoor) -> Visit:
        grant = visit.grant
        if self.kind not in (None, visit.share.kind):
            raise NotFoundError(f"This is not a {self.kind} link.")
        if grant is None:
            password = passwords.from_basic(visit.request)
            await visit.check_password(password, challenge=self.challenge)
        elif grant.due_for_renewal:
            await visit.store.catalogue.write(
                lambda db: visits.renew(db, visit.store.vault.ring, grant)
            )
        return visit


Admitted = Annotated[Visit, Depends(_Admit())]
Browsing = Annotated[Visit, Depends(_Admit("download"))]
Downloading = Annotated[Visit, Depends(_Admit("download", challenge=True))]
Dropping = Annotated[Visit, Depends(_Admit("drop"))]
