"""Steps with which a recovery changes a tree. Its caller counts the totals again at the end."""

from collections.abc import Collection

from sqlalchemy import Connection, select, update

from app.access.changes import EndLink
from app.db import spaces, totals, versions
from app.db.access_rows import ACCOUNTS
from app.db.placement import MisplacedError
from app.db.schema import nodes, shares
from app.db.schema import spaces as space_rows
from app.db.schema import versions as version_rows
from app.fs.edit import Edit
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import whole_space
from app.runtime.clock import now
from app.runtime.errors import ConflictError
from app.vault.keyring import KeyRing

_LOST_AND_FOUND = "lost+found"


def require_space(db: Connection, ring: KeyRing, space_id: bytes) -> list[str]:
    """Create a missing space, and give the names of the accounts that this took.

    Its owner is unknown, so it gets an account with no password.
    """
    if db.scalar(select(space_rows.c.id).where(space_rows.c.id == space_id)) is not None:
        return []
    name = f"recovered-{space_id.hex()[:12]}"
    spaces.create(db, None, space_id)
    row = {"id": space_id, "home_id": space_id, "name": name, "password_hash": "!"}
    ACCOUNTS.insert(db, ring, is_admin=False, created_at=now(), **row)
    return [name]


def editing(db: Connection, ring: KeyRing, space_id: bytes) -> Edit:
    """An edit that no quota stops. It is never finished, since totals and logs are made anew."""
    edit = Edit(db, ring, whole_space(space_id))
    edit.space = edit.space._replace(quota=None)
    return edit


def attach(edit: Edit, node_id: bytes, parent: Item, name: str) -> Item:
    """Place a detached node. It keeps the time of its last move, so later uploads still count."""
    this = nodes.c.id == node_id
    moved_at = edit.db.scalar(select(nodes.c.moved_at).where(this))
    item = edit.attach(Item(node_id, "", None), parent, name)
    edit.db.execute(update(nodes).where(this).values(moved_at=moved_at))
    return item


def attach_at(edit: Edit, node_id: bytes, path: TreePath) -> Item:
    return attach(edit, node_id, edit.make_folders(edit.root, path[:-1]), path[-1])


def set_aside(edit: Edit, node_id: bytes, name: str) -> Item:
    try:
        return attach_at(edit, node_id, (_LOST_AND_FOUND, node_id.hex(), name))
    except (ConflictError, MisplacedError):
        return attach_at(edit, node_id, (f"{_LOST_AND_FOUND} {node_id.hex()} {now()}", name))


def make_current(db: Connection, file_id: bytes, public_id: bytes) -> bool:
    """Make a version its file's current one, and tell whether the catalogue has it."""
    of_file = version_rows.c.node_id == file_id
    row = db.execute(versions.VERSIONS.where(of_file, versions.is_known_as(public_id))).first()
    if row is None:
        return False
    version, was_current = versions.from_row(row), version_rows.c.replaced_at.is_(None)
    db.execute(update(version_rows).where(of_file, was_current).values(replaced_at=now()))
    versions.CHANGE.run(db, version=version.id, **versions.CURRENT)
    fields = {"version_id": version.id, "modified_at": version.shown_time}
    db.execute(update(nodes).where(nodes.c.id == file_id).values(fields))
    return True


def end_links_that_show(db: Connection, ring: KeyRing, file_ids: Collection[bytes]) -> list[str]:
    """For files whose current version may be one that was withdrawn. Gives a line for each link."""
    lines = []
    for file_id in file_ids:
        start = select(*nodes.c["id", "parent_id"]).where(nodes.c.id == file_id).cte(recursive=True)
        above = start.union(
            select(*nodes.c["id", "parent_id"]).where(nodes.c.id == start.c.parent_id)
        )
        showing = shares.c.node_id.in_(select(above.c.id)), shares.c.kind == "download"
        for link_id in db.scalars(select(shares.c.id).where(*showing)).all():
            EndLink(id=link_id).apply(db, ring)
            lines.append(f"ended: link {link_id.hex()}: it would show a version that was replaced.")
    return lines


def count_again(db: Connection) -> None:
    totals.recount(db)
    spaces.recount(db)
    spaces.restart_logs(db)
