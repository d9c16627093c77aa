"""Spends one of a link's downloads on a reply, and keeps its grant alive while that is sent."""

import asyncio
import logging

from sqlalchemy import Connection
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.access import revocations
from app.api.links.admission import Visit
from app.http.middleware import HEAD_ONLY
from app.links import records, visits
from app.links.visits import Grant
from app.runtime.errors import DiskFullError, StrongroomError

log = logging.getLogger(__name__)


class CountedReply(Response):
    """It counts just ahead of the status line, so that a refusal or a failure costs nothing."""

    def __init__(self, visit: Visit, reply: Response, there_since: int) -> None:
        """`there_since` is the time of the reply's newest content, for `Grant.covers`."""
        super().__init__(status_code=reply.status_code)
        self._visit = visit
        self._reply = reply
        self._there_since = there_since
        self._renewing: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and (grant := await self._grant()):
                self._visit.set_cookie(self._reply, grant)
                message["headers"] = self._reply.raw_headers
                self._renewing = asyncio.create_task(self._keep_alive(grant))
            await send(message)

        free = scope[HEAD_ONLY] or self.status_code not in (200, 206)
        try:
            await self._reply(scope, receive, send if free else count_and_send)
        finally:
            if self._renewing is not None:
                self._renewing.cancel()

    async def _grant(self) -> Grant | None:
        visit = self._visit
        if visit.grant and visit.grant.covers(visit.share, self._there_since):
            return visit.grant

        def spend(db: Connection) -> Grant:
            share, _ = records.live(db, visit.store.vault.ring, visit.share.id)
            return visits.spend(db, visit.store.vault.ring, share, visit.grant, self._there_since)

        try:
            return await revocations.commit(visit.store, spend, must_store=False)
        except DiskFullError:
            if visit.share.max_downloads is not None:
                raise
            return None  # With no limit the count is only a figure, and reads must go on.

    async def _keep_alive(self, grant: Grant) -> None:
        store = self._visit.store
        while True:
            await asyncio.sleep(visits.RENEWAL_SECONDS)
            try:
                await store.catalogue.write(lambda db: visits.renew(db, store.vault.ring, grant))
            except StrongroomError as error:
                log.warning("A download's grant was not renewed. %s", error.detail)
