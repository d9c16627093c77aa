"""A file's versions in the catalogue."""

from collections.abc import Callable

from sqlalchemy import insert, select

from app.storage import spaces
from app.storage.paths import TreePath
from app.storage.schema import versions
from app.storage.tree import Tree, Version

Condition = Callable[[Version | None], None]
"""Looks at the version that is about to be replaced, if any, and raises to refuse the change."""

_ADD = insert(versions)


def unconditional(_: Version | None) -> None:
    pass


def add(tree: Tree, path: TreePath, version: Version, author_id: bytes, *, first: bool) -> None:
    """Make `version` the current one of its file, which is made at `path` if this is its first."""
    spaces.charge(tree.db, tree.space_id, version.size)
    if first:
        tree.add(tree.make_folders(path[:-1]), path[-1], version.file_id, version.id)
    else:
        tree.set_version(version)
    row = {
        "id": version.id,
        "node_id": version.file_id,
        "author_id": author_id,
        "size": version.size,
        "cipher": version.cipher,
        "devices": version.devices,
        "created_at": version.created_at,
    }
    tree.db.execute(_ADD, row)


def history(tree: Tree, path: TreePath) -> list[Version]:
    """The file's versions: the current one, then the others from the newest."""
    node, current = tree.file(path)
    query = (
        select(*versions.c["id", "node_id", "size", "cipher", "devices", "created_at"])
        .where(versions.c.node_id == node.id, versions.c.id != current.id)
        .order_by(versions.c.created_at.desc())
    )
    return [current, *(Version(*row) for row in tree.db.execute(query))]
