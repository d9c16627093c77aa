"""Every column of the catalogue that holds envelopes, for scrub and for a change of root key."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, select, tuple_

from app.audit.table import audit
from app.db import access_rows, schema
from app.db.access_rows import AnyRow
from app.db.catalogue import Catalogue
from app.fs import change_log
from app.store.revocation_records import Name
from app.vault.envelope import Purpose

_PAGE = 200


class Sealed(NamedTuple):
    column: Column[bytes]
    purpose: Purpose
    record_id: Callable[[AnyRow], bytes] = lambda row: row.id

    @property
    def key(self) -> list[Column[Any]]:
        return list(self.column.table.primary_key)

    def key_of(self, row: AnyRow) -> tuple[Any, ...]:
        return tuple(row._mapping[column] for column in self.key)

    def about_damage(self, row: AnyRow) -> str:
        key = (part.hex() if isinstance(part, bytes) else str(part) for part in self.key_of(row))
        return f"{self.column} of {' '.join(key)} is damaged."

    def pages(self, catalogue: Catalogue, *which: ColumnElement[bool]) -> Iterator[list[AnyRow]]:
        """Yield the rows in pages, each read in a transaction of its own."""
        query = select(self.column.table).where(*which)
        if self.purpose != "access":  # A row that lacks its seal is damaged too.
            query = query.where(self.column.is_not(None))

        def page(later: list[ColumnElement[bool]], db: Connection) -> list[AnyRow]:
            return list(db.execute(query.where(*later).order_by(*self.key).limit(_PAGE)))

        later: list[ColumnElement[bool]] = []
        while rows := catalogue.read_now(partial(page, later)):
            yield rows
            later = [tuple_(*self.key) > self.key_of(rows[-1])]


SEALED = (
    Sealed(schema.nodes.c.sealed_name, "name"),
    Sealed(schema.nodes.c.sealed_spelling, "spelling"),
    Sealed(schema.credentials.c.sealed_secret, "s3"),
    Sealed(schema.teams.c.sealed_name, "name"),
    Sealed(schema.trash.c.sealed_path, "path", lambda row: row.node_id),
    Sealed(
        schema.versions.c.sealed_checksums,
        "checksums",
        lambda row: row.node_id + (row.first_id or row.id),
    ),
    Sealed(
        schema.changes.c.sealed_changes,
        "change",
        lambda row: change_log.record_id(row.space_id, row.made_at),
    ),
    Sealed(schema.properties.c.sealed_properties, "properties", lambda row: row.node_id),
    Sealed(schema.item_locks.c.sealed_owner, "lock"),
    Sealed(schema.accounts.c.sealed_totp, "totp"),
    Sealed(schema.accounts.c.sealed_email, "login", lambda row: b"email" + row.id),
    Sealed(schema.credentials.c.sealed_origin, "login", lambda row: b"session" + row.id),
    Sealed(schema.shares.c.sealed_secret, "link"),
    Sealed(schema.drops.c.sealed_sender, "sender"),
    Sealed(schema.uploads.c.sealed_plan, "upload", lambda row: row.id + row.version_id),
    Sealed(
        schema.upload_pieces.c.sealed_piece,
        "piece",
        lambda row: row.upload_id + row.start.to_bytes(8),
    ),
    Sealed(audit.c.sealed_detail, "audit"),
    Sealed(
        schema.revocations.c.sealed_record,
        "revocation",
        lambda row: Name(row.number, row.id).record_id,
    ),
    *(Sealed(each.table.c.seal, "access", each.record_id) for each in access_rows.TABLES),
)
