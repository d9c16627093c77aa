"""The one-time link that makes the first account. There is no default password."""

import secrets

from sqlalchemy import Connection, delete

from app.accounts import records
from app.accounts.credentials import digest
from app.accounts.records import Account
from app.db.access_rows import SETUP_LINKS
from app.db.schema import setup_links
from app.runtime.errors import SetupLinkError
from app.vault.keyring import KeyRing


def new_secret(db: Connection, ring: KeyRing) -> str | None:
    """Replace any earlier link's secret. None if there is an account already."""
    if records.any_exist(db):
        return None
    secret = secrets.token_urlsafe(24)
    db.execute(delete(setup_links))
    SETUP_LINKS.insert(db, ring, secret_hash=digest(secret))
    return secret


def check(db: Connection, ring: KeyRing, secret: str) -> None:
    if records.any_exist(db):
        raise SetupLinkError("The first account exists already. Sign in instead.")
    if not SETUP_LINKS.rows(db, ring, setup_links.c.secret_hash == digest(secret)):
        raise SetupLinkError("Use the set-up link that the server printed when it last started.")


def create_first_account(
    db: Connection, ring: KeyRing, secret: str, name: str, password_hash: str
) -> Account:
    check(db, ring, secret)
    db.execute(delete(setup_links))
    return records.create(db, ring, name, password_hash, is_admin=True)
