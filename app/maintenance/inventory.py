"""Every version in a catalogue, and where its user would look for it."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from app.db import names, versions
from app.db.catalogue import Catalogue
from app.db.schema import accounts, nodes, teams, trash
from app.db.schema import versions as rows
from app.db.versions import Version
from app.fs.paths import TreePath
from app.vault.keyring import KeyRing

_PAGE = 1000


class Place(NamedTuple):
    kind: Literal["homes", "teams"]
    owner: str
    path: TreePath
    trashed_as: bytes | None
    """The id of the trashed item that is this file or holds it."""
    is_current: bool

    def __str__(self) -> str:
        notes = ["in the trash"] * bool(self.trashed_as) + ["an old version"] * (
            not self.is_current
        )
        text = "/".join([self.kind, self.owner, *self.path])
        return f"{text} ({', '.join(notes)})" if notes else text


def count(catalogue: Catalogue, *which: ColumnElement[bool]) -> int:
    query = select(func.count()).select_from(rows).where(*which)
    return catalogue.read_now(lambda db: db.execute(query).scalar_one())


def each(catalogue: Catalogue, *which: ColumnElement[bool]) -> Iterator[Version]:
    """Yield the versions in the order of their ids. Each page is a transaction of its own."""

    def page(after: bytes, db: Connection) -> list[Version]:
        query = versions.VERSIONS.where(rows.c.id > after, *which).order_by(rows.c.id)
        return [versions.from_row(row) for row in db.execute(query.limit(_PAGE))]

    found = catalogue.read_now(partial(page, b""))
    while found:
        yield from found
        found = catalogue.read_now(partial(page, found[-1].id)) if len(found) == _PAGE else []


def place_of(ring: KeyRing, version_id: bytes, db: Connection) -> Place | None:
    """Where the version is, or None if the catalogue doesn't list it."""
    node = db.execute(select(nodes).join_from(nodes, rows).where(rows.c.id == version_id)).first()
    if node is None:
        return None
    is_current, path = node.version_id == version_id, list[str]()
    while node.parent_id is not None:
        path.insert(0, names.unseal(ring, "name", node.id, node.sealed_name))
        node = db.execute(select(nodes).where(nodes.c.id == node.parent_id)).one()
    sealed = db.scalar(select(trash.c.sealed_path).where(trash.c.node_id == node.id))
    if sealed is not None:
        path[:0] = names.unseal(ring, "path", node.id, sealed).split("/")
    trashed_as = None if sealed is None else node.id
    return Place(*owner_of(db, ring, node.space_id), tuple(path), trashed_as, is_current)


def owner_of(
    db: Connection, ring: KeyRing, space_id: bytes
) -> tuple[Literal["homes", "teams"], str]:
    sealed = db.scalar(select(teams.c.sealed_name).where(teams.c.id == space_id))
    if sealed is not None:
        return "teams", names.unseal(ring, "name", space_id, sealed)
    name = db.scalar(select(accounts.c.name).where(accounts.c.home_id == space_id))
    return "homes", name or space_id.hex()


def label(catalogue: Catalogue, ring: KeyRing, version_id: bytes) -> str:
    place = catalogue.read_now(partial(place_of, ring, version_id))
    return f"version {version_id.hex()}" if place is None else str(place)
