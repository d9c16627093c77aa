"""Spaces, and how much of its quota each has used."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, insert, select, update

from app.db.schema import nodes, spaces, trash, uploads, versions
from app.db.statements import Statement, Values
from app.runtime.clock import now
from app.runtime.errors import NotFoundError, QuotaError
from app.runtime.ids import new_id

_USAGE = Statement(select(spaces.c.used, spaces.c.quota).where(spaces.c.id == bindparam("space")))
_CHARGE = Statement(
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


def create(db: Connection, quota: int | None, space_id: bytes | None = None) -> bytes:
    space_id = space_id or new_id()
    db.execute(insert(spaces).values(id=space_id, quota=quota, used=0))
    db.execute(insert(nodes).values(id=space_id, space_id=space_id, revision=0, modified_at=now()))
    return space_id


def set_quota(db: Connection, space_id: bytes, quota: int | None) -> None:
    db.execute(update(spaces).where(spaces.c.id == space_id).values(quota=quota))


def usage(db: Connection, space_id: bytes) -> Usage:
    return _found(_USAGE.run(db, space=space_id))


def _found(row: Values | None) -> Usage:
    if row is None:
        raise NotFoundError("There is no such space.")
    return Usage(*row)


def breakdown(db: Connection, space_id: bytes) -> dict[str, int]:
    """What the used bytes are. It reads the whole space."""
    top = select(trash.c.node_id).where(trash.c.space_id == space_id).cte(recursive=True)
    binned = top.union_all(select(nodes.c.id).where(nodes.c.parent_id == top.c.node_id))
    part = case(
        (nodes.c.id.in_(select(binned.c.node_id)), "trash"),
        (nodes.c.version_id == versions.c.id, "files"),
        else_="versions",
    ).label("part")
    sums = select(part, func.sum(versions.c.size)).join_from(nodes, versions)
    found = dict.fromkeys(("files", "versions", "trash"), 0)
    for name, size in db.execute(sums.where(nodes.c.space_id == space_id).group_by(part)):
        found[name] = size
    reserved = select(func.sum(uploads.c.reserved)).where(uploads.c.space_id == space_id)
    return found | {"uploads": db.scalar(reserved) or 0}


def miscounted(db: Connection) -> list[tuple[bytes, int, int]]:
    """Each space whose count is wrong, that count, and the true one. It reads every version."""
    stored = select(nodes.c.space_id, func.sum(versions.c.size)).join_from(nodes, versions)
    reserved = select(uploads.c.space_id, func.sum(uploads.c.reserved))
    true = Counter[bytes]()
    for sums in (stored.group_by(nodes.c.space_id), reserved.group_by(uploads.c.space_id)):
        true.update({space_id: size for space_id, size in db.execute(sums)})  # noqa: C416
    counts = db.execute(select(spaces.c.id, spaces.c.used))
    return [(space_id, used, true[space_id]) for space_id, used in counts if used != true[space_id]]


def recount(db: Connection) -> None:
    for space_id, _, true in miscounted(db):
        db.execute(update(spaces).where(spaces.c.id == space_id).values(used=true))


def charge(db: Connection, space_id: bytes, size: int) -> None:
    _found(_CHARGE.run(db, space=space_id, size=size)).check_room(0)


def refund(db: Connection, space_id: bytes, size: int) -> None:
    _found(_CHARGE.run(db, space=space_id, size=-size))
