"""A file's versions in the catalogue."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from app.db import spaces
from app.db.schema import accounts, former_accounts, garbage, nodes, versions
from app.db.statements import Statement
from app.fs.paths import TreePath
from app.fs.tree import Tree, Version
from app.runtime.clock import SECOND, now
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError

Condition = Callable[[Version | None], None]
"""Looks at the version that is about to be replaced, if any, and raises to refuse the change."""

_ADD = Statement(insert(versions))
_CHANGE = Statement(update(versions).where(versions.c.id == bindparam("version")))
VERSIONS = select(
    *versions.c["id", "node_id", "size", "cipher", "devices", "created_at"],
    *versions.c["modified_at", "fails_crc"],
)


def unconditional(_: Version | None) -> None:
    pass


def only_if_absent(current: Version | None) -> None:
    if current is not None:
        raise AlreadyExistsError("A file is already at that path.")


def add(
    tree: Tree, path: TreePath, version: Version, author_id: bytes, *, replaced: Version | None
) -> None:
    """Make `version` the current one of its file, which is made at `path` if this is its first."""
    spaces.charge(tree.db, tree.space_id, version.size)
    if replaced is None:
        tree.add(tree.make_folders(path[:-1]), path[-1], version)
    else:
        _switch(tree, replaced, version)
    insert_row(tree.db, version, author_id)


def insert_row(db: Connection, version: Version, author_id: bytes) -> None:
    row = {
        "id": version.id,
        "node_id": version.file_id,
        "author_id": author_id,
        "size": version.size,
        "cipher": version.cipher,
        "devices": version.devices,
        "created_at": version.created_at,
        "modified_at": version.modified_at,
    }
    _ADD.run(db, **row)


def history(tree: Tree, path: TreePath) -> list[tuple[Version, str | None]]:
    """The file's versions with their authors: the current one, then the others from the newest."""
    node, current = tree.file(path)
    query = (
        VERSIONS.add_columns(func.coalesce(accounts.c.name, former_accounts.c.name))
        .outerjoin_from(versions, accounts, accounts.c.id == versions.c.author_id)
        .outerjoin(former_accounts, former_accounts.c.id == versions.c.author_id)
        .where(versions.c.node_id == node.id)
        .order_by(versions.c.id != current.id, versions.c.created_at.desc())
    )
    return [(from_row(row), row[-1]) for row in tree.db.execute(query)]


def find(tree: Tree, path: TreePath, version_id: bytes | None) -> Version:
    """That version of the file, or its current one."""
    node, current = tree.file(path)
    if version_id is None:
        return current
    query = VERSIONS.where(versions.c.id == version_id, versions.c.node_id == node.id)
    if (row := tree.db.execute(query).first()) is None:
        raise NotFoundError("There is no such version.")
    return from_row(row)


def current_at(db: Connection, file_id: bytes, moment: int) -> Version | None:
    """The version that was current then, and has been replaced since."""
    spans = (versions.c.created_at <= moment) & (versions.c.replaced_at > moment)
    query = VERSIONS.where(versions.c.node_id == file_id, spans).order_by(versions.c.replaced_at)
    row = db.execute(query).first()
    return None if row is None else from_row(row)


def has_its_second(db: Connection, version: Version) -> bool:
    """Whether no other version of its file was made in the same second."""
    start = version.created_at // SECOND * SECOND
    others = select(versions.c.id).where(
        versions.c.node_id == version.file_id,
        versions.c.id != version.id,
        versions.c.created_at.between(start, start + SECOND - 1),
    )
    return db.scalar(others.limit(1)) is None


def restore(tree: Tree, path: TreePath, version_id: bytes) -> Version:
    """Make an old version the current one. No byte is copied, and none is given up."""
    current, wanted = tree.file(path)[1], find(tree, path, version_id)
    if wanted.id != current.id:
        _switch(tree, current, wanted)
        _CHANGE.run(tree.db, version=wanted.id, replaced_at=None)
        tree.change_file(wanted.file_id, moved_at=now())  # Last-Modified must not go back.
    return wanted


def set_time(tree: Tree, current: Version, moment: int) -> None:
    _CHANGE.run(tree.db, version=current.id, modified_at=moment)
    tree.change_file(current.file_id, modified_at=moment)


def retire(db: Connection, version_id: bytes) -> None:
    _CHANGE.run(db, version=version_id, replaced_at=now())


def with_same_content(db: Connection, version: Version) -> Version | None:
    """The listed version that is this one, under whichever file key."""
    same = VERSIONS.where(
        versions.c.node_id == version.file_id,
        versions.c.created_at == version.created_at,
        versions.c.size == version.size,
    )
    row = db.execute(same.order_by(versions.c.id != version.id)).first()
    return None if row is None else from_row(row)


def swap(db: Connection, old: Version, new_id: bytes, cipher: str, devices: dict[str, int]) -> bool:
    """Put the same content under another key in a version's place, if that is still listed."""
    fields = {"id": new_id, "cipher": cipher, "devices": devices, "keyed_at": now()}
    is_current = (nodes.c.id == old.file_id) & (nodes.c.version_id == old.id)
    db.execute(update(nodes).where(is_current).values(version_id=new_id))
    return bool(db.execute(update(versions).where(versions.c.id == old.id).values(fields)).rowcount)


def note_crc(db: Connection, version_id: bytes, matches: bool) -> None:
    _CHANGE.run(db, version=version_id, fails_crc=not matches)


def remove(tree: Tree, path: TreePath, version_id: bytes) -> None:
    version = find(tree, path, version_id)
    if version.id == tree.file(path)[1].id:
        raise ConflictError("That is the current version. Restore another, or delete the file.")
    forget(tree.db, tree.space_id, version.id, version.size)


def forget(db: Connection, space_id: bytes, version_id: bytes, size: int) -> None:
    """Drop an old version, and record its objects for deletion."""
    db.execute(delete(versions).where(versions.c.id == version_id))
    db.execute(insert(garbage).values(version_id=version_id))
    spaces.refund(db, space_id, size)


def from_row(row: Row[*tuple[Any, ...]]) -> Version:
    return replace(Version(*row[:6]), modified_at=row.modified_at, fails_crc=bool(row.fails_crc))


def _switch(tree: Tree, old: Version, new: Version) -> None:
    retire(tree.db, old.id)
    tree.set_version(new)
