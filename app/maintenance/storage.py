"""What each space holds, for administrators, who also set how long it keeps what was deleted."""

from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.access import members, revocations
from app.access.changes import SetRetention
from app.accounts.callers import Caller
from app.db.schema import accounts, spaces
from app.fs import usage
from app.fs.retention_policy import Own
from app.runtime.errors import NotFoundError
from app.store.store import Store
from app.vault.keyring import KeyRing


class SpaceStorage(NamedTuple):
    id: bytes
    account: str | None
    team: str | None
    usage: usage.Breakdown
    retention: Own


async def of_all(store: Store) -> list[SpaceStorage]:
    """The fullest first."""
    return await store.read_long(partial(_describe, store.vault.ring, None))


async def set_retention(store: Store, caller: Caller, space: str, own: Own) -> SpaceStorage:
    """`space` is a team's name, or any space's id."""
    ring = store.vault.ring

    def change(db: Connection) -> bytes:
        space_id = members.space_named(db, ring, space)
        there = select(spaces.c.id).where(spaces.c.id == space_id, spaces.c.is_removed.is_not(True))
        if space_id is None or db.scalar(there) is None:
            raise NotFoundError("There is no such space.")
        revocations.apply_and_record(db, ring, SetRetention(space_id=space_id, own=dict(own)))
        return space_id

    space_id = await caller.change(store, change)
    return (await store.read_long(partial(_describe, ring, space_id)))[0]


def _describe(ring: KeyRing, only: bytes | None, db: Connection) -> list[SpaceStorage]:
    query = (
        select(spaces.c.id, spaces.c.retention, accounts.c.name)
        .outerjoin_from(spaces, accounts, accounts.c.home_id == spaces.c.id)
        .where(spaces.c.is_removed.is_not(True) if only is None else spaces.c.id == only)
        .order_by(spaces.c.used.desc(), spaces.c.id)
    )
    return [
        SpaceStorage(
            space_id,
            account,
            None if account else members.team_name(db, ring, space_id),
            usage.of_space(db, space_id),
            retention or {},
        )
        for space_id, retention, account in db.execute(query).all()
    ]
