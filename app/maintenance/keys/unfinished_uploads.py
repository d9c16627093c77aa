"""Everyone's unfinished uploads. Each has had its file key and its suite since it began."""

import contextlib
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.db import upload_rows
from app.db.schema import uploads
from app.fs import upload_records
from app.fs.tree import Tree, whole_space
from app.maintenance import inventory
from app.runtime.errors import DamagedError, NotFoundError
from app.store import jobs
from app.store.store import Store
from offload.suites import Suite

_EXPOSED = "uploads before the last deep rotation"


class Upload(NamedTuple):
    id: bytes
    version_id: bytes
    label: str
    cipher: str
    is_exposed: bool
    """Whether its file key was once sealed under a root key that has been replaced."""


def each(store: Store, only: Suite | None) -> list[Upload]:
    """List the unfinished uploads, except damaged or expired ones, which can never finish."""
    ring = store.vault.ring

    def look(db: Connection) -> list[Upload]:
        query = select(*uploads.c["id", "space_id", "sender_id"]).where(~uploads.c.finished)
        found = []
        exposed = marked.result["ids"] if (marked := jobs.last(db, _EXPOSED)) else []
        for upload_id, space_id, sender_id in db.execute(query).all():
            with contextlib.suppress(DamagedError, NotFoundError):
                state = upload_records.load(
                    Tree(db, ring, whole_space(space_id)), upload_id, sender_id
                )
                if only is None or state.plan.cipher == only.name:
                    found.append((space_id, state))
        return [
            Upload(
                state.id,
                state.version_id,
                "/".join([*inventory.owner_of(db, ring, space_id), *state.plan.path]),
                state.plan.cipher,
                state.id.hex() in exposed,
            )
            for space_id, state in found
        ]

    return store.catalogue.read_now(look)


def mark_exposed(store: Store) -> None:
    def mark(db: Connection) -> None:
        ids = db.scalars(select(uploads.c.id).where(~uploads.c.finished))
        jobs.record(db, _EXPOSED, {"ids": [each.hex() for each in ids]})

    store.catalogue.write_now(mark)


def cancel(store: Store, upload: Upload) -> bool:
    """Cancel the upload. Returns False if it has ended meanwhile."""
    which = (uploads.c.id == upload.id) & ~uploads.c.finished

    def drop(db: Connection) -> bool:
        is_there = db.scalar(select(uploads.c.id).where(which)) is not None
        upload_rows.drop(db, which)
        return is_there

    return store.catalogue.write_now(drop)
