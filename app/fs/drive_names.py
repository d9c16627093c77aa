"""The names that shared folders have at the top of an account's drive.

A client that still sent files to a name would send them to whatever had taken that name over. So a
plain name belongs for good to the first folder that was shared under it, and to none once a folder
of the account's own has left it. Any other folder's name says whom it is from.
"""

import re
from collections.abc import Collection

from sqlalchemy import Connection, insert, select

from app.db.schema import drive_names, grants
from app.runtime.clock import now
from app.vault.keyring import KeyRing

_QUALIFIED = re.compile(r".* \((from .*|team( \d+)?)\)", re.DOTALL)


def claim(db: Connection, ring: KeyRing, grantee_id: bytes, name: str, folder_id: bytes) -> None:
    _add(db, _mark(ring, grantee_id, "shared", name), folder_id, now())


def note_renamed(db: Connection, ring: KeyRing, folder_id: bytes, name: str) -> None:
    grantees = select(grants.c.grantee_id).where(grants.c.node_id == folder_id)
    for grantee_id in db.scalars(grantees).all():
        claim(db, ring, grantee_id, name, folder_id)


def note_vacated(db: Connection, ring: KeyRing, space_id: bytes, name: str) -> None:
    _add(db, _mark(ring, space_id, "own", name), space_id, 0)


def is_free_for(
    db: Connection,
    ring: KeyRing,
    home_id: bytes,
    grantee_ids: Collection[bytes],
    name: str,
    folder_id: bytes,
) -> bool:
    """`grantee_ids` are the account's and its teams'."""
    marks = [_mark(ring, each, "shared", name) for each in grantee_ids]
    claims = select(drive_names.c.folder_id).order_by(drive_names.c.claimed_at).limit(1)
    first = db.scalar(
        claims.where(drive_names.c.mark.in_([*marks, _mark(ring, home_id, "own", name)]))
    )
    return first == folder_id and not _QUALIFIED.fullmatch(name)


def _add(db: Connection, mark: bytes, folder_id: bytes, moment: int) -> None:
    if db.scalar(select(drive_names.c.mark).where(drive_names.c.mark == mark)) is None:
        db.execute(insert(drive_names).values(mark=mark, folder_id=folder_id, claimed_at=moment))


def _mark(ring: KeyRing, scope_id: bytes, kind: str, name: str) -> bytes:
    """No name has a slash, so no mark is a node's `name_hash`. Most drives ignore case."""
    return ring.index(scope_id, f"{kind}/{name.casefold()}")
