"""PROPFIND. A large folder's reply is written as it is read."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from fastapi import Response
from starlette.types import Receive, Scope, Send

from app.api.mounts import file_systems
from app.api.webdav import addresses, headers, xml
from app.api.webdav.call import Call
from app.api.webdav.live import Resource
from app.api.webdav.selection import Selection
from app.api.webdav.xml import DAV
from app.fs import drive
from app.fs.item import Item
from app.fs.scanning import Detail
from app.http.download import send_body
from app.runtime.errors import InfiniteDepthError

_CHUNK_CHARACTERS = 256 << 10
_HASHING_SECONDS = 10


async def propfind(call: Call) -> Response:
    depth = headers.depth(call.headers, "0", "1", "1,noroot", "infinity")
    selection = await Selection.read(call.request, call.dialect.properties)
    await call.heed_if()
    place, hashing = call.place, _Hashing(call, selection)
    # The folder's ETag is read first. If it were newer than the list, a change could be missed.
    item = await place.fs.stat(place.path, details=selection.details)
    if item.is_folder and depth == "infinity":
        raise InfiniteDepthError("A whole tree is not listed at once. Send Depth: 0 or Depth: 1.")
    await hashing.complete([item])
    name, mount = (place.above + place.path or ("",))[-1], await call.drive.state_of(place)
    own, teams = Resource.of(item, call.href, name, mount, bool(place.above)), []
    if place.is_top:
        mount_points = await call.drive.mount_points(place, selection.details)
        own = own._replace(etag=drive.etag_of_top(own.etag, mount_points))
        for at, state in mount_points:
            [team] = at.above
            teams.append(
                Resource.of(state.root, addresses.child(call.href, team), team, state, True)
            )
    if depth == "0" or not item.is_folder:
        return xml.multistatus([selection.response(own)])

    async def responses() -> AsyncGenerator[str, None]:
        if depth == "1":
            yield selection.response(own)
        team_names = {team.name for team in teams}
        async with aclosing(place.fs.scan(item, selection.details)) as pages:
            async for page in pages:
                await hashing.complete(page)
                for each in page:
                    team_names.discard(each.name)  # The item has come since the teams were read.
                    href = addresses.child(call.href, each.name)
                    yield selection.response(
                        Resource.of(each, href, each.name, mount, own.is_in_team)
                    )
        for team in teams:
            if team.name in team_names:
                yield selection.response(team)

    return _Multistatus(responses())


class _Hashing:
    """Gives files the SHA-1 that they lack, for a client that has no other way to compare them.

    That is one which asks for checksums and not for ETags, as rclone does. It waits only so long.
    """

    def __init__(self, call: Call, selection: Selection) -> None:
        self._is_on = Detail.CHECKSUMS in selection.details and (
            f"{DAV}getetag" not in selection.names
        )
        self._digests = file_systems(call.request).late_digests
        self._deadline = time.monotonic() + _HASHING_SECONDS

    async def complete(self, items: Sequence[Item]) -> None:
        if not self._is_on:
            return
        lacking = {
            item.version.id: (item, item.version)
            for item in items
            if item.version and item.checksums and "sha" not in item.checksums.digests
        }
        wanted, left = [each for _, each in lacking.values()], self._deadline - time.monotonic()
        for version_id, checksums in (await self._digests.within(left, wanted, "sha")).items():
            lacking[version_id][0].checksums = checksums


class _Multistatus(Response):
    """After a failure midway the connection is broken, so that no client takes a part for all."""

    def __init__(self, responses: AsyncGenerator[str, None]) -> None:
        super().__init__(status_code=207, media_type=xml.MEDIA_TYPE)
        del self.headers["content-length"]
        self.headers["x-accel-buffering"] = "no"  # Otherwise nginx spools the names to its disk.
        self._responses = responses
        self._has_ended = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._responses), aclosing(self._chunks()) as chunks:
            first = await anext(chunks)
            if self._has_ended:
                self.headers["content-length"] = str(len(first))
            await send({"type": "http.response.start", "status": 207, "headers": self.raw_headers})
            if self._has_ended:
                await send({"type": "http.response.body", "body": first})
            elif await send_body(first, chunks, receive, send):
                await send({"type": "http.response.body"})

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        start, end = xml.MULTISTATUS
        pieces, size = [start], 0
        async for response in self._responses:
            pieces.append(response)
            if (size := size + len(response)) >= _CHUNK_CHARACTERS:
                yield "".join(pieces).encode()
                pieces, size = [], 0
        self._has_ended = True
        yield "".join([*pieces, end]).encode()
