"""Spaces: how much of its quota each has used, and its clock."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import CTE, Connection, Select, bindparam, delete, func, insert, select, update

from app.db.schema import changes, nodes, spaces, stores, trash, uploads, versions
from app.db.statements import Statement
from app.runtime.clock import now
from app.runtime.errors import NotFoundError, QuotaError, TooManyItemsError
from app.runtime.ids import new_id

_ITEMS_WITH_ANY_QUOTA = 5000
_BYTES_AN_ITEM = 4096
"""About what an empty file takes on a disk."""

_THIS = spaces.c.id == bindparam("space")
_STATE = Statement(
    select(*spaces.c["used", "quota", "items", "clock", "vacated_at", "locked_until"]).where(_THIS)
)
_ADD = Statement(
    update(spaces)
    .where(_THIS)
    .values(used=spaces.c.used + bindparam("size"), items=spaces.c["items"] + bindparam("count"))
)


class Usage(NamedTuple):
    used: int
    quota: int | None


class State(NamedTuple):
    used: int
    quota: int | None
    items: int
    clock: int
    vacated_at: int
    locked_until: int
    is_secret: bool = False
    """Whether a refusal must not give the quota's figure away."""

    def check_room(self, size: int) -> None:
        if self.quota is not None and self.used + size > self.quota:
            raise QuotaError(None if self.is_secret else self.quota)

    def check_items(self, count: int) -> None:
        """Folders and empty files take no bytes of a quota, so it also limits their number."""
        if self.quota is not None:
            most = _ITEMS_WITH_ANY_QUOTA + self.quota // _BYTES_AN_ITEM
            if self.items + count > most:
                raise QuotaError(None) if self.is_secret else TooManyItemsError(most)


def create(db: Connection, quota: int | None, space_id: bytes | None = None) -> bytes:
    space_id, moment = space_id or new_id(), now()
    times = {"clock": moment, "log_start": moment}
    db.execute(insert(spaces).values(id=space_id, quota=quota, used=0, **times))
    root = {"id": space_id, "space_id": space_id, "revision": moment, "modified_at": moment}
    db.execute(insert(nodes).values(root))
    return space_id


def set_quota(db: Connection, space_id: bytes, quota: int | None) -> None:
    db.execute(update(spaces).where(spaces.c.id == space_id).values(quota=quota))


def state(db: Connection, space_id: bytes, *, is_secret: bool = False) -> State:
    if (row := _STATE.run(db, space=space_id)) is None:
        raise NotFoundError("There is no such space.")
    return State._make((*row, is_secret))


def usage(db: Connection, space_id: bytes) -> Usage:
    space = state(db, space_id)
    return Usage(space.used, space.quota)


def add(db: Connection, space_id: bytes, size: int, items: int, **times: int) -> None:
    _ADD.run(db, space=space_id, size=size, count=items, **times)


def note_lock(db: Connection, space_id: bytes, expires_at: int) -> None:
    """The row always changes, so that work which was drafted before the lock is checked again."""
    add(db, space_id, 0, 0, locked_until=max(state(db, space_id).locked_until + 1, expires_at))


def refund(db: Connection, space_id: bytes, size: int, items: int = 0) -> None:
    add(db, space_id, -size, -items)


def subtrees(top_ids: Collection[bytes] | Select[bytes]) -> CTE:
    """The ids of these nodes, and of all that is under them."""
    tops = select(nodes.c.id).where(nodes.c.id.in_(top_ids)).cte(recursive=True, nesting=True)
    return tops.union_all(select(nodes.c.id).where(nodes.c.parent_id == tops.c.id))


def held_by(db: Connection, top_ids: Collection[bytes] | Select[bytes]) -> tuple[int, int]:
    """The bytes and the items that these nodes count for, with all their contents and versions."""
    below = subtrees(top_ids)
    query = select(func.sum(versions.c.size), func.count()).outerjoin_from(
        below, versions, versions.c.node_id == below.c.id
    )
    size, items = db.execute(query).one()
    return size or 0, items


def miscounted(db: Connection) -> list[tuple[bytes, tuple[int, int], tuple[int, int]]]:
    """Each space whose bytes or items are miscounted, its counts, and the true ones."""
    sizes, items = Counter[bytes](), Counter[bytes]()
    stored = select(nodes.c.space_id, func.sum(versions.c.size), func.count())
    for space_id, size, count in _by_space(db, stored.join_from(nodes, versions)):
        sizes[space_id], items[space_id] = size, count
    is_folder = nodes.c.version_id.is_(None) & (nodes.c.id != nodes.c.space_id)
    for space_id, count in _by_space(db, select(nodes.c.space_id, func.count()).where(is_folder)):
        items[space_id] += count
    for space_id, size in _by_space(db, select(uploads.c.space_id, func.sum(uploads.c.reserved))):
        sizes[space_id] += size
    return [
        (space_id, (used, count), true)
        for space_id, used, count in db.execute(select(*spaces.c["id", "used", "items"]))
        if (used, count) != (true := (sizes[space_id], items[space_id]))
    ]


def recount(db: Connection) -> None:
    for space_id, _, (used, items) in miscounted(db):
        db.execute(update(spaces).where(spaces.c.id == space_id).values(used=used, items=items))


def restart_logs(db: Connection) -> None:
    """Empty the change logs, after the catalogue has changed in ways that they don't record.

    Every cursor and every folder's ETag lapses, so that clients list their folders again.
    """
    latest = Counter({row.id: max(row.clock, now()) for row in db.execute(select(spaces))})
    for times in (
        select(nodes.c.space_id, func.max(versions.c.created_at)).join_from(nodes, versions),
        select(nodes.c.space_id, func.max(nodes.c.moved_at)),
        select(trash.c.space_id, func.max(trash.c.deleted_at)),
    ):
        latest |= Counter({space_id: moment or 0 for space_id, moment in _by_space(db, times)})
    db.execute(delete(changes))
    renew_fingerprint(db)
    for space_id, moment in latest.items():
        start = {"clock": moment + 1, "log_start": moment + 1}
        db.execute(update(spaces).where(spaces.c.id == space_id).values(start))
    clock = select(spaces.c.clock).where(spaces.c.id == nodes.c.space_id).scalar_subquery()
    db.execute(update(nodes).where(nodes.c.version_id.is_(None)).values(revision=clock))


def renew_fingerprint(db: Connection) -> None:
    """Tell sync clients that what is missing or older here may be lost, rather than undone."""
    db.execute(update(stores).values(fingerprint=new_id()))


def fingerprint(db: Connection) -> bytes:
    found: bytes = db.execute(select(func.coalesce(stores.c.fingerprint, stores.c.id))).scalar_one()
    return found


def _by_space(db: Connection, query: Select[*tuple[Any, ...]]) -> list[Any]:
    """Group a query by its first column."""
    return list(db.execute(query.group_by(query.selected_columns[0])))
