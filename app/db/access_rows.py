"""The rows that give access, each with a seal that only a holder of the root key can make.

Whoever can write the catalogue could otherwise add a token, a membership or an administrator, and
the server would decrypt for them. A seal is an empty envelope that is bound to the row's values. A
row whose seal fails gives no access, and no change ever seals it again.
"""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, insert, select, update

from app.db import schema
from app.vault.envelope import EnvelopeError, Envelopes
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

AnyRow = Row[*tuple[Any, ...]]

_as_json = json.JSONEncoder(separators=(",", ":"), default=bytes.hex).encode


class AccessTable:
    def __init__(self, table: Table, covered: str) -> None:
        self.table = table
        self._covered = covered.split()
        self.columns = tuple(table.c[name] for name in (*self._covered, "seal"))
        """The columns whose values `is_genuine` takes, in order."""

    def is_genuine(self, ring: KeyRing, values: Sequence[Any]) -> bool:
        return _opens(ring.envelopes, self.table.name, tuple(values))

    def has_valid_seal(self, ring: KeyRing, row: AnyRow) -> bool:
        """Check the seal of a row that has `columns` among others."""
        return self.is_genuine(ring, [row._mapping[column] for column in self.columns])

    def rows(self, db: Connection, ring: KeyRing, *which: ColumnElement[bool]) -> list[AnyRow]:
        """The matching rows whose seals are genuine."""
        found = db.execute(select(self.table).where(*which))
        return [row for row in found if self.has_valid_seal(ring, row)]

    def insert(self, db: Connection, ring: KeyRing, **values: Any) -> None:
        db.execute(insert(self.table).values(seal=self._seal(ring, values), **values))

    def update(
        self, db: Connection, ring: KeyRing, *which: ColumnElement[bool], **values: Any
    ) -> None:
        for row in self.rows(db, ring, *which):
            self.reseal(db, ring, row, **values)

    def reseal(self, db: Connection, ring: KeyRing, row: AnyRow, **values: Any) -> None:
        """Seal the row with these changes, whatever its seal was."""
        this = [column == row._mapping[column] for column in self.table.primary_key]
        seal = self._seal(ring, row._asdict() | values)
        db.execute(update(self.table).where(*this).values(seal=seal, **values))

    def record_id(self, row: AnyRow) -> bytes:
        return _record_id(self.table.name, [row._mapping[name] for name in self._covered])

    def _seal(self, ring: KeyRing, values: Mapping[str, Any]) -> bytes:
        covered = [values.get(name) for name in self._covered]
        return ring.envelopes.seal("access", _record_id(self.table.name, covered), b"")


ACCOUNTS = AccessTable(
    schema.accounts, "id name is_admin home_id password_hash disabled_at totp_step"
)
CREDENTIALS = AccessTable(
    schema.credentials,
    "id account_id kind secret_hash expires_at parent_id rights space_id folder_id",
)
MEMBERS = AccessTable(schema.members, "team_id account_id role")
SETUP_LINKS = AccessTable(schema.setup_links, "secret_hash")
SHARES = AccessTable(
    schema.shares,
    "id secret_hash kind space_id node_id owner_id password_hash expires_at "
    "max_downloads downloads max_bytes received_bytes",
)
SHARE_GRANTS = AccessTable(schema.share_grants, "secret_hash share_id as_of expires_at")
GRANTS = AccessTable(schema.grants, "id space_id node_id owner_id grantee_id role history_start")
UPLOADS = AccessTable(schema.uploads, "id space_id sender_id")
SAVE_STEPS = AccessTable(
    schema.save_steps, "name_hash node_id kind credential_id made_at expires_at"
)
DEVICE_LOGINS = AccessTable(schema.device_logins, "poll_hash approver_id expires_at")
PASSWORD_LINKS = AccessTable(schema.password_links, "secret_hash account_id expires_at")
PASSKEYS = AccessTable(
    schema.passkeys, "id account_id credential_id public_key sign_count last_used_at"
)
IDENTITIES = AccessTable(schema.identities, "subject_hash account_id last_used_at")
TABLES = (
    ACCOUNTS,
    CREDENTIALS,
    MEMBERS,
    SETUP_LINKS,
    SHARES,
    SHARE_GRANTS,
    GRANTS,
    UPLOADS,
    SAVE_STEPS,
    DEVICE_LOGINS,
    PASSWORD_LINKS,
    PASSKEYS,
    IDENTITIES,
)


def seal_all(db: Connection, ring: KeyRing) -> None:
    """Seal every row, to upgrade a catalogue from before there were seals."""
    for each in TABLES:
        for row in db.execute(select(each.table)).all():
            each.reseal(db, ring, row)


def _record_id(table: str, values: Sequence[Any]) -> bytes:
    return hashlib.sha256(_as_json([table, *values]).encode()).digest()


@lru_cache(4096)
def _opens(envelopes: Envelopes, table: str, values: tuple[Any, ...]) -> bool:
    """Whether the seal opens. It is cached, since every request checks the same few rows."""
    *covered, seal = values
    try:
        envelopes.open("access", _record_id(table, covered), seal)
    except (EnvelopeError, TypeError):
        log.error("A row of %s fails its seal, and gives no access. Run `strongroom scrub`.", table)
        return False
    return True
