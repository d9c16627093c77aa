"""The one-time link that makes the first account. There is no default password."""

import secrets

from sqlalchemy import Connection, delete, insert, select

from app.accounts import records
from app.accounts.credentials import digest
from app.accounts.records import Account
from app.errors import SetupLinkError
from app.storage.schema import setup_links


def new_secret(db: Connection) -> str | None:
    """Replace any earlier link's secret. None if there is an account already."""
    if records.any_exist(db):
        return None
    secret = secrets.token_urlsafe(24)
    db.execute(delete(setup_links))
    db.execute(insert(setup_links).values(secret_hash=digest(secret)))
    return secret


def check(db: Connection, secret: str) -> None:
    if records.any_exist(db):
        raise SetupLinkError("The first account exists already. Sign in instead.")
    if db.scalar(select(setup_links).where(setup_links.c.secret_hash == digest(secret))) is None:
        raise SetupLinkError("Use the set-up link that the server printed when it last started.")


def create_first_account(db: Connection, secret: str, name: str, password_hash: str) -> Account:
    check(db, secret)
    db.execute(delete(setup_links))
    return records.create(db, name, password_hash, is_admin=True)
