"""What has come through drop links: who sent how much, and into which folder."""

from typing import NamedTuple

from sqlalchemy import Connection, select, update

from app.db.schema import drops, shares
from app.fs import paths
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import InvalidNameError
from app.runtime.ids import new_id
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

LONGEST_SENDER = 60
"""In characters, so that it fits a folder's name in any script."""


class Notice(NamedTuple):
    share_id: bytes
    sender: str | None
    path: TreePath
    """The folder to look in."""
    files: int
    size: int
    last_at: int


def sender_name(typed: str | None) -> str | None:
    """As a folder can be named. Characters that hide or reorder text are left out."""
    words = "".join(each for each in typed or "" if each.isprintable() or each.isspace()).split()
    if not (name := " ".join(words).replace("/", "-")):
        return None
    if len(name) > LONGEST_SENDER or not name.strip("."):
        raise InvalidNameError(f"Give your name in 1 to {LONGEST_SENDER} letters.")
    return paths.from_names([name])[0]


def has_made(db: Connection, share_id: bytes, folder_id: bytes) -> bool:
    made = select(drops.c.id).where(drops.c.share_id == share_id, drops.c.folder_id == folder_id)
    return db.scalar(made.limit(1)) is not None


def add(
    db: Connection,
    ring: KeyRing,
    share_id: bytes,
    sender: str | None,
    size: int,
    folder_id: bytes | None,
) -> None:
    """A file joins its sender's row, unless the owner has been told of that."""
    untold = select(drops).where(
        drops.c.share_id == share_id,
        drops.c.folder_id == folder_id,
        ~drops.c.is_seen,
        drops.c.mailed_at.is_(None),
    )
    for row in db.execute(untold).all():
        if sender_of(ring, row.id, row.sealed_sender) == sender:
            more = {"files": row.files + 1, "size": row.size + size, "last_at": now()}
            db.execute(update(drops).where(drops.c.id == row.id).values(more))
            return
    row_id = new_id()
    padded = (sender or "").encode().ljust(4 * LONGEST_SENDER, b"\0")
    sealed = ring.envelopes.seal("sender", row_id, padded)
    about = {"id": row_id, "share_id": share_id, "folder_id": folder_id, "sealed_sender": sealed}
    db.execute(drops.insert().values(**about, files=1, size=size, last_at=now(), is_seen=False))


def sender_of(ring: KeyRing, row_id: bytes, sealed: bytes) -> str | None:
    try:
        return ring.envelopes.open("sender", row_id, sealed).rstrip(b"\0").decode() or None
    except EnvelopeError:
        return None  # Scrub names the row.


def unseen(tree: Tree, owner_id: bytes) -> list[Notice]:
    """One for each sender on each of the owner's links in the mount."""
    query = (
        select(drops, shares.c.node_id)
        .join_from(drops, shares)
        .where(shares.c.owner_id == owner_id, shares.c.space_id == tree.space_id, ~drops.c.is_seen)
        .order_by(drops.c.last_at)
    )
    found: dict[tuple[bytes, str | None], Notice] = {}
    for row in tree.db.execute(query).all():
        if (path := tree.path_of(row.node_id)) is None:
            continue
        key = row.share_id, sender_of(tree.ring, row.id, row.sealed_sender)
        if key[1] is not None and row.folder_id is not None:
            path = tree.path_of(row.folder_id) or path
        files, size = (found[key].files, found[key].size) if key in found else (0, 0)
        found[key] = Notice(*key, path, files + row.files, size + row.size, row.last_at)
    return list(found.values())


def mark_seen(db: Connection, ring: KeyRing, share_id: bytes, sender: str | None) -> None:
    new = select(drops).where(drops.c.share_id == share_id, ~drops.c.is_seen)
    for row in db.execute(new).all():
        if sender_of(ring, row.id, row.sealed_sender) == sender:
            db.execute(update(drops).where(drops.c.id == row.id).values(is_seen=True))
