"""Links in the catalogue. A link names its node by id, and so follows it wherever it goes."""

import logging
import secrets
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from app.access import members, revocations
from app.access.changes import EndLink
from app.accounts.credentials import digest
from app.db.access_rows import SHARES
from app.db.schema import accounts, nodes, shares
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.clock import now
from app.runtime.errors import InvalidRequestError, LinkExpiredError, NotFoundError
from app.runtime.ids import new_id
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

Kind = Literal["download", "drop"]


class Share(NamedTuple):
    id: bytes
    sealed_secret: bytes
    kind: Kind
    space_id: bytes
    node_id: bytes
    owner_id: bytes
    password_hash: str | None
    expires_at: int | None
    max_downloads: int | None
    downloads: int
    max_bytes: int | None
    received_bytes: int
    received_files: int
    created_at: int
    owner: str
    type: Literal["file", "folder"]

    @property
    def downloads_left(self) -> int | None:
        return None if self.max_downloads is None else self.max_downloads - self.downloads

    def secret(self, ring: KeyRing) -> str | None:
        """One damaged row must not hide the others, and can still be revoked."""
        try:
            return ring.envelopes.open("link", self.id, self.sealed_secret).decode()
        except EnvelopeError:
            log.error("The sealed secret of link %s is damaged.", self.id.hex())
            return None

    def path(self, db: Connection, ring: KeyRing) -> TreePath | None:
        """None while it is in the trash."""
        return Tree(db, ring, self.space_id).path_of(self.node_id)


_OWN_FIELDS = attrgetter(*Share._fields[:-2])
_SHARES = (
    select(shares, accounts.c.name, nodes.c.version_id)
    .join_from(shares, accounts, accounts.c.id == shares.c.owner_id)
    .join(nodes, nodes.c.id == shares.c.node_id)
    .order_by(shares.c.created_at.desc())
)


def create(tree: Tree, path: TreePath, owner_id: bytes, kind: Kind, **terms: Any) -> Share:
    node = tree.find(path)
    if node is None or members.role(tree.db, tree.ring, owner_id, tree.space_id) not in (
        "write",
        "manage",
    ):
        raise NotFoundError("There is no file or folder at this path.")
    if kind == "drop" and node.version is not None:
        raise InvalidRequestError("A drop link needs a folder.")
    share_id, secret = new_id(), secrets.token_urlsafe(24)
    row = {
        "id": share_id,
        "secret_hash": digest(secret),
        "sealed_secret": tree.ring.envelopes.seal("link", share_id, secret.encode()),
        "kind": kind,
        "space_id": tree.space_id,
        "node_id": node.id,
        "owner_id": owner_id,
        "created_at": now(),
    }
    counters = {"downloads": 0, "received_bytes": 0, "received_files": 0}
    SHARES.insert(tree.db, tree.ring, **row, **counters, **terms)
    return _where(tree.db, tree.ring, shares.c.id == share_id)[0]


def made_by(db: Connection, ring: KeyRing, account_id: bytes) -> list[Share]:
    """Less those in teams that the account has left, whose paths are no longer its business."""
    own = _where(db, ring, shares.c.owner_id == account_id)
    return [share for share in own if members.role(db, ring, account_id, share.space_id)]


def of_node(db: Connection, ring: KeyRing, node_id: bytes) -> list[Share]:
    return _where(db, ring, shares.c.node_id == node_id)


def revoke(
    db: Connection, ring: KeyRing, account_id: bytes, share_id: bytes, within: bytes | None
) -> None:
    """Whoever may write in a space could delete the item, and so may end its links."""
    if not any(
        share.owner_id == account_id
        or members.role(db, ring, account_id, share.space_id) in ("write", "manage")
        for share in _where(db, ring, shares.c.id == share_id)
        if within in (None, share.space_id)
    ):
        raise NotFoundError("There is no such link.")
    revocations.enact(db, ring, EndLink(id=share_id))


def live_by_secret(db: Connection, ring: KeyRing, secret: str) -> tuple[Share, TreePath]:
    return _live(db, ring, shares.c.secret_hash == digest(secret))


def live(db: Connection, ring: KeyRing, share_id: bytes) -> tuple[Share, TreePath]:
    """The link and where its item is now. Raises if it has stopped working."""
    return _live(db, ring, shares.c.id == share_id)


def _live(db: Connection, ring: KeyRing, which: ColumnElement[bool]) -> tuple[Share, TreePath]:
    for share in _where(db, ring, which):
        path = share.path(db, ring)
        if path is not None and members.role(db, ring, share.owner_id, share.space_id) in (
            "write",
            "manage",
        ):
            if share.expires_at is not None and share.expires_at <= now():
                raise LinkExpiredError("This link has expired.")
            return share, path
    raise NotFoundError("There is no such link, or it was withdrawn.")


def _where(db: Connection, ring: KeyRing, which: ColumnElement[bool]) -> list[Share]:
    return [
        Share._make([*_OWN_FIELDS(row), row.name, "file" if row.version_id else "folder"])
        for row in db.execute(_SHARES.where(which))
        if SHARES.holds(ring, row)
    ]
