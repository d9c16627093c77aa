"""Links in the catalogue. A link names its node by id, and so follows it wherever it goes."""

import logging
import secrets
import string
from operator import attrgetter
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from app.access import members
from app.access.rights import may_write
from app.accounts.credentials import digest
from app.db.access_rows import SHARES
from app.db.schema import accounts, nodes, shares
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree, whole_space
from app.runtime.clock import now
from app.runtime.errors import (
    InvalidRequestError,
    LinkExpiredError,
    LinkPasswordError,
    NotFoundError,
)
from app.runtime.ids import new_id
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

Kind = Literal["download", "drop"]

_SECRET_LETTERS = string.ascii_letters + string.digits
"""Chat programs end an address at a last `-`, and take `_` for emphasis."""
_SECRET_LENGTH = 32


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
        """None if the secret is damaged, so that the link can still be listed and revoked."""
        try:
            return ring.envelopes.open("link", self.id, self.sealed_secret).decode()
        except EnvelopeError:
            log.error("The sealed secret of link %s is damaged.", self.id.hex())
            return None

    def path(self, db: Connection, ring: KeyRing) -> TreePath | None:
        """The path of the link's item, or None while the item is in the trash."""
        return Tree(db, ring, whole_space(self.space_id)).path_of(self.node_id)


_OWN_FIELDS = attrgetter(*Share._fields[:-2])
_SHARES = (
    select(shares, accounts.c.name, nodes.c.version_id)
    .join_from(shares, accounts, accounts.c.id == shares.c.owner_id)
    .join(nodes, nodes.c.id == shares.c.node_id)
    .order_by(shares.c.created_at.desc())
)


class Terms(NamedTuple):
    kind: Kind = "download"
    password_hash: str | None = None
    expires_at: int | None = None
    max_downloads: int | None = None
    max_bytes: int | None = None


def create(tree: Tree, item: Item, owner_id: bytes, terms: Terms) -> Share:
    if terms.kind == "drop" and not item.is_folder:
        raise InvalidRequestError("A drop link needs a folder.")
    share_id = new_id()
    secret = "".join(secrets.choice(_SECRET_LETTERS) for _ in range(_SECRET_LENGTH))
    row = {
        "id": share_id,
        "secret_hash": digest(secret),
        "sealed_secret": tree.ring.envelopes.seal("link", share_id, secret.encode()),
        "space_id": tree.space_id,
        "node_id": item.id,
        "owner_id": owner_id,
        "created_at": now(),
    }
    counters = {"downloads": 0, "received_bytes": 0, "received_files": 0}
    SHARES.insert(tree.db, tree.ring, **row, **counters, **terms._asdict())
    return where(tree.db, tree.ring, shares.c.id == share_id)[0]


def live_by_secret(db: Connection, ring: KeyRing, secret: str) -> tuple[Share, TreePath]:
    return _live(db, ring, shares.c.secret_hash == digest(secret))


def live(db: Connection, ring: KeyRing, share_id: bytes) -> tuple[Share, TreePath]:
    """The link and where its item is now. Raises if it has stopped working."""
    return _live(db, ring, shares.c.id == share_id)


def still_open(db: Connection, ring: KeyRing, admitted: Share) -> Share:
    """The link as it is now, for a request that was let in when it was `admitted`."""
    share, _ = live(db, ring, admitted.id)
    if share.password_hash not in (None, admitted.password_hash):
        raise LinkPasswordError("This link has a new password.")
    return share


def _live(db: Connection, ring: KeyRing, which: ColumnElement[bool]) -> tuple[Share, TreePath]:
    for share in where(db, ring, which):
        path = share.path(db, ring)
        if path is not None and may_write(members.role(db, ring, share.owner_id, share.space_id)):
            if share.expires_at is not None and share.expires_at <= now():
                raise LinkExpiredError("This link has expired.")
            return share, path
    raise NotFoundError("There is no such link, or it was withdrawn.")


def where(db: Connection, ring: KeyRing, *which: ColumnElement[bool]) -> list[Share]:
    return [
        Share._make([*_OWN_FIELDS(row), row.name, "file" if row.version_id else "folder"])
        for row in db.execute(_SHARES.where(*which))
        if SHARES.has_valid_seal(ring, row)
    ]
