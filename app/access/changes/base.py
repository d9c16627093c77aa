"""What all the changes share."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, delete, select

from app.db import upload_rows
from app.db.schema import (
    accounts,
    grants,
    shares,
    uploads,
)
from app.vault.keyring import KeyRing


class Change(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="hex", val_json_bytes="hex", hide_input_in_errors=True
    )

    def apply(self, db: Connection, ring: KeyRing) -> None:
        """Make the change, skipping any account, link or team that the catalogue lacks."""
        raise NotImplementedError

    def apply_again(self, db: Connection, ring: KeyRing, later: Iterable["Change"]) -> None:
        """Replay the change on a catalogue that is older than it, and than the `later` ones."""
        self.apply(db, ring)


def account_exists(account_id: bytes) -> ColumnElement[bool]:
    return select(accounts.c.id).where(accounts.c.id == account_id).exists()


def end_links(db: Connection, which: ColumnElement[bool]) -> None:
    """Delete these links, and the unfinished uploads that were coming through them."""
    upload_rows.drop(db, uploads.c.sender_id.in_(select(shares.c.id).where(which)))
    db.execute(delete(shares).where(which))


def end_grants(db: Connection, which: ColumnElement[bool]) -> None:
    upload_rows.drop(db, uploads.c.grant_id.in_(select(grants.c.id).where(which)))
    db.execute(delete(grants).where(which))
