"""Spends one of a link's downloads on a reply, and keeps its grant alive while that is sent."""

import asyncio
import logging

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.api.links.admission import set_cookie
from app.http.middleware import HEAD_ONLY
from app.links import visit_grants
from app.links.visit_grants import Grant
from app.links.visits import Visit
from app.runtime.errors import StrongroomError

log = logging.getLogger(__name__)


class CountedReply(Response):
    """Counts the download just before the status line, so a refusal or a failure costs none."""

    def __init__(self, visit: Visit, reply: Response, there_since: int) -> None:
        """`there_since` is the time of the reply's newest content, for `Grant.covers`."""
        super().__init__(status_code=reply.status_code)
        self._visit = visit
        self._reply = reply
        self._there_since = there_since
        self._renewing: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and (
                grant := await self._visit.spend_download(self._there_since)
            ):
                set_cookie(Request(scope), self._reply, grant)
                message["headers"] = self._reply.raw_headers
                self._renewing = asyncio.create_task(self._keep_alive(grant))
            await send(message)

        free = scope[HEAD_ONLY] or self.status_code not in (200, 206)
        try:
            await self._reply(scope, receive, send if free else count_and_send)
        finally:
            if self._renewing is not None:
                self._renewing.cancel()

    async def _keep_alive(self, grant: Grant) -> None:
        while True:
            await asyncio.sleep(visit_grants.RENEWAL_SECONDS)
            try:
                await self._visit.renew(grant)
            except StrongroomError as error:
                log.warning("A download's grant was not renewed. %s", error.detail)
