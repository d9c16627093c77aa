"""One request to a drive: who makes it, what it names, and on what conditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from fastapi import Request
from starlette.datastructures import Headers

from app.access.rights import Right
from app.api.audit_trail import note
from app.api.auth import Caller
from app.api.mounts import file_systems, watched
from app.api.preconditions import refuse_tus_headers
from app.api.webdav import addresses, if_header
from app.api.webdav.live import Live
from app.fs import paths, state_lists
from app.fs.drive import Drive, Place
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.preconditions import Precondition
from app.fs.state_lists import StateList
from app.http import conditions
from app.runtime.errors import ForbiddenError, InvalidRequestError, OtherServerError

_MOST_LISTS = 16
"""More of an If header's lists are not tried, since each costs queries while other writers wait."""


class Dialect(NamedTuple):
    """What differs between plain WebDAV and Nextcloud's."""

    depth_of_top: Callable[[Sequence[str], Caller], int | None]
    """How many of a URL's names lead to the top of the drive. None if they lead elsewhere."""
    properties: Mapping[str, Live]
    headers_of: Callable[[Item], dict[str, str]]


@dataclass(slots=True)
class Call:
    request: Request
    caller: Caller
    dialect: Dialect
    href: str
    drive: Drive = field(init=False)
    place: Place = field(init=False)

    def __post_init__(self) -> None:
        self.drive = Drive(file_systems(self.request), self.caller.actor)

    @property
    def headers(self) -> Headers:
        return self.request.headers

    @property
    def names_a_folder(self) -> bool:
        return bool(self.request.scope["path"].endswith("/"))

    async def enter(self, path: TreePath) -> None:
        """Find the place that the request is about."""
        self.place = await self.drive.locate(path)
        note(path=paths.as_text(self.place.fs.context.root_path + self.place.path))
        watched(self.request, self.place.fs)

    def precondition(self) -> Precondition:
        """HTTP's own conditions. `heed_if` reads WebDAV's."""
        refuse_tus_headers(self.request)
        others = [field for field in self.request.scope["headers"] if field[0] != b"if"]
        return conditions.for_change(Headers(raw=others))

    def destination(self) -> TreePath:
        if len(given := self.headers.getlist("destination")) != 1:
            raise InvalidRequestError("Send one Destination.")
        if (path := self._path_of(given[0])) is None:
            raise ForbiddenError("The Destination is outside this drive.")
        return path

    async def heed_if(self, target: Place | None = None) -> None:
        """Check the If header now, and have the file system check it again with its change."""
        if not (fields := self.headers.getlist("if")):
            return
        given, places = if_header.parse(" ".join(fields)), [self.place, target or self.place]
        lists = []
        for url, claims in given[:_MOST_LISTS]:
            if len(claims) > _MOST_LISTS:
                raise InvalidRequestError(f"A list in the If header has over {_MOST_LISTS} terms.")
            place = self.place if url is None else await self._locate(url)
            lists.append(StateList(place and place.fs.context, place.path if place else (), claims))
            # Finder doesn't say which resource a lock is on.
            if target and not url and all(c.kind == "lock" and not c.is_negated for c in claims):
                lists.append(StateList(target.fs.context, target.path, claims))
        shown = (c for each in given for c in each.claims if c.kind == "lock" and not c.is_negated)
        lock_ids = frozenset(bytes.fromhex(claim.value) for claim in shown)
        condition = partial(state_lists.require_any, lists)
        await self.place.fs.context.read_long(lambda tree: condition(tree.db), Right(0))
        for each in places:
            each.fs.context.lock_ids = lock_ids
        places[1].fs.context.condition = condition

    def headers_of(self, item: Item) -> dict[str, str]:
        return {"etag": conditions.etag(item), **self.dialect.headers_of(item)}

    def _path_of(self, url: str) -> TreePath | None:
        names = addresses.of_url(self.request, url)
        depth = self.dialect.depth_of_top(names, self.caller)
        return None if depth is None else paths.from_names(names[depth:])

    async def _locate(self, url: str) -> Place | None:
        try:
            path = self._path_of(url)
        except OtherServerError:
            return None
        return None if path is None else await self.drive.locate(path)
