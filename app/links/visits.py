"""A request that comes with a link's secret, and what it spends of the link."""

from dataclasses import dataclass

from sqlalchemy import Connection

from app.access import revocations
from app.fs.paths import TreePath
from app.links import actors, records, visit_grants
from app.links.records import Share
from app.links.visit_grants import Grant
from app.runtime.errors import DiskFullError
from app.store.store import Store


@dataclass(frozen=True, slots=True)
class Visit:
    store: Store
    share: Share
    path: TreePath
    """Where the link's item is in its space. It is for the audit log, not for the visitor."""
    grant: Grant | None

    @property
    def is_used_up(self) -> bool:
        return self.share.downloads_left == 0 and not (self.grant and self.grant.counted)

    def has_paid_for(self, there_since: int) -> bool:
        return self.grant is not None and self.grant.covers(self.share, there_since)

    def require_shown(self, there_since: int) -> None:
        """A used-up link shows only what the visit's download covers, even to free requests."""
        if self.share.downloads_left == 0 and not self.has_paid_for(there_since):
            raise visit_grants.used_up()

    async def bytes_left(self) -> int:
        return await self.store.catalogue.read(lambda db: actors.bytes_left(db, self.share))

    async def unlock(self) -> Grant:
        """Issue a grant. The caller must have checked the link's password."""

        def issue(db: Connection) -> Grant:
            ring = self.store.vault.ring
            return visit_grants.issue(db, ring, records.still_open(db, ring, self.share).id)

        return await self.store.catalogue.write(issue)

    async def renew(self, grant: Grant) -> None:
        vault = self.store.vault
        await self.store.catalogue.write(lambda db: visit_grants.renew(db, vault.ring, grant))

    async def spend_download(self, there_since: int) -> Grant | None:
        """Count a download, unless the grant covers content of that time.

        Returns None if a full disk kept the count from being saved.
        """
        if self.has_paid_for(there_since):
            return self.grant

        def spend(db: Connection) -> Grant:
            ring = self.store.vault.ring
            share = records.still_open(db, ring, self.share)
            return visit_grants.spend(db, ring, share, self.grant, there_since)

        try:
            return await revocations.commit(self.store, spend, must_store=False)
        except DiskFullError:
            if self.share.max_downloads is not None:
                raise
            return None  # With no limit the count is only a figure, and reads must go on.


async def begin(store: Store, secret: str, cookie: str | None = None) -> Visit:
    """Look the link up, and raise unless it works. Its password is not checked here."""

    def look(db: Connection) -> Visit:
        ring = store.vault.ring
        share, path = records.live_by_secret(db, ring, secret)
        grant = visit_grants.find(db, ring, share.id, cookie) if cookie else None
        return Visit(store, share, path, grant)

    return await store.catalogue.read(look)
