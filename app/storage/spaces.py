"""Spaces, and how much of its quota each has used."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from app.errors import QuotaError
from app.storage.schema import new_id, nodes, now, spaces

_USAGE = select(spaces.c.used, spaces.c.quota).where(spaces.c.id == bindparam("space"))
_CHARGE = (
    update(spaces)
    .where(spaces.c.id == bindparam("space"))
    .values(used=spaces.c.used + bindparam("size"))
    .returning(spaces.c.used, spaces.c.quota)
)


class Usage(NamedTuple):
    used: int
    quota: int | None

    def check_room(self, size: int) -> None:
        if self.quota is not None and self.used + size > self.quota:
            raise QuotaError(self.quota)


def create(db: Connection, quota: int | None) -> bytes:
    space_id = new_id()
    db.execute(insert(spaces).values(id=space_id, quota=quota, used=0))
    db.execute(insert(nodes).values(id=space_id, space_id=space_id, revision=0, modified_at=now()))
    return space_id


def usage(db: Connection, space_id: bytes) -> Usage:
    return Usage(*db.execute(_USAGE, {"space": space_id}).one())


def charge(db: Connection, space_id: bytes, size: int) -> None:
    Usage(*db.execute(_CHARGE, {"space": space_id, "size": size}).one()).check_room(0)


def refund(db: Connection, space_id: bytes, size: int) -> None:
    db.execute(_CHARGE, {"space": space_id, "size": -size}).one()
