"""The rows of files' versions."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)

from app.db import spaces
from app.db.schema import garbage, nodes, versions
from app.db.statements import Statement

ADD = Statement(insert(versions))
CHANGE = Statement(update(versions).where(versions.c.id == bindparam("version")))
CURRENT = {"replaced_at": None, "is_s3_undo": None}
"""The columns of an old version that becomes the current one again."""


class Version(NamedTuple):
    id: bytes
    """The id of the version's manifest."""
    file_id: bytes
    size: int
    cipher: str
    devices: dict[str, int]
    created_at: int
    """When it was committed, by its space's clock."""
    modified_at: int | None = None
    """The time to show, if that is not `created_at`."""
    fails_crc: bool | None = None
    first_id: bytes | None = None
    sealed_checksums: bytes | None = None

    @property
    def public_id(self) -> bytes:
        """The id that users see, and the ETag. It outlives re-encryption, unlike `id`."""
        return self.first_id or self.id

    @property
    def shown_time(self) -> int:
        return self.created_at if self.modified_at is None else self.modified_at

    def row(self, author_id: bytes) -> dict[str, Any]:
        return {
            "id": self.id,
            "node_id": self.file_id,
            "author_id": author_id,
            "size": self.size,
            "cipher": self.cipher,
            "devices": self.devices,
            "created_at": self.created_at,
            "modified_at": self.modified_at,
            "first_id": self.first_id,
            "sealed_checksums": self.sealed_checksums,
        }


DETAILS = versions.c[
    "size",
    "cipher",
    "devices",
    "created_at",
    "modified_at",
    "fails_crc",
    "first_id",
    "sealed_checksums",
]
"""The fields of `Version` that follow its two ids."""
VERSIONS = select(versions.c.id, versions.c.node_id, *DETAILS)


def is_known_as(public_id: bytes) -> ColumnElement[bool]:
    return func.coalesce(versions.c.first_id, versions.c.id) == public_id


def from_row(row: Sequence[Any]) -> Version:
    """Read a row that begins with the columns of `VERSIONS`."""
    return Version(*row[: 2 + len(DETAILS)])


def current_at(db: Connection, file_id: bytes, moment: int) -> Version | None:
    """The version that was current at `moment`, if it has been replaced since."""
    spans = (versions.c.created_at <= moment) & (versions.c.replaced_at > moment)
    query = VERSIONS.where(versions.c.node_id == file_id, spans).order_by(versions.c.replaced_at)
    row = db.execute(query).first()
    return None if row is None else from_row(row)


def with_same_content(db: Connection, version: Version) -> Version | None:
    """The listed version that is this one, under whichever file key.

    A re-encrypted manifest that names no first id is recognised by its time.
    """
    same = VERSIONS.where(
        versions.c.node_id == version.file_id,
        versions.c.size == version.size,
        or_(is_known_as(version.public_id), versions.c.created_at == version.created_at),
    )
    row = db.execute(same.order_by(versions.c.id != version.id)).first()
    return None if row is None else from_row(row)


def swap(db: Connection, old: Version, new: Version, keyed_at: int | None) -> bool:
    """Put the same content under another key in a version's place, if that is still listed."""
    is_current = (nodes.c.id == old.file_id) & (nodes.c.version_id == old.id)
    db.execute(update(nodes).where(is_current).values(version_id=new.id))
    change = update(versions).where(versions.c.id == old.id)
    fields = {"id": new.id, "cipher": new.cipher, "devices": new.devices, "keyed_at": keyed_at}
    return bool(db.execute(change.values(first_id=old.public_id, **fields)).rowcount)


def note_crc(db: Connection, version_id: bytes, matches: bool) -> None:
    CHANGE.run(db, version=version_id, fails_crc=not matches)


def forget(db: Connection, space_id: bytes, sizes: dict[bytes, int]) -> None:
    """Drop these versions, and give their room back."""
    drop(db, sizes)
    spaces.refund(db, space_id, sum(sizes.values()), len(sizes))


def drop(db: Connection, ids: Collection[bytes]) -> None:
    """Delete the rows, and record their objects for deletion."""
    chosen = versions.c.id.in_(ids)
    db.execute(insert(garbage).from_select(["version_id"], select(versions.c.id).where(chosen)))
    db.execute(delete(versions).where(chosen))
