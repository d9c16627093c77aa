"""The one-time link that makes the first account. There is no default password."""

import secrets

from sqlalchemy import Connection, delete

from app.accounts import login, passwords, records
from app.accounts.credentials import digest
from app.accounts.known_clients import Client
from app.accounts.records import Account
from app.db.access_rows import SETUP_LINKS
from app.db.schema import setup_links
from app.runtime.errors import SetupLinkError
from app.store.store import Store
from app.vault.keyring import KeyRing


def new_secret(db: Connection, ring: KeyRing) -> str | None:
    """None if there is an account already. Until then, earlier links go on working too."""
    if records.any_exist(db):
        return None
    secret = secrets.token_urlsafe(24)
    SETUP_LINKS.insert(db, ring, secret_hash=digest(secret))
    return secret


async def is_done(store: Store) -> bool:
    return await store.catalogue.read(records.any_exist)


async def require_link(store: Store, secret: str) -> None:
    await store.catalogue.read(lambda db: _require_link(db, store.vault.ring, secret))


async def create_first_account(
    store: Store, client: Client, secret: str, name: str, password: str
) -> tuple[Account, str]:
    """Gives the new administrator, and the secret of a session in which it is signed in."""
    await require_link(store, secret)  # Before hashing, so that a stranger can't cause that work.
    name = records.check_name(name)
    hashed = await passwords.hash_new_on_thread(password)

    def create(db: Connection) -> tuple[Account, str]:
        ring = store.vault.ring
        _require_link(db, ring, secret)
        db.execute(delete(setup_links))
        account = records.create(db, ring, name, hashed, is_admin=True)
        return account, login.begin_session(db, ring, client, account)

    return await store.catalogue.write(create)


def _require_link(db: Connection, ring: KeyRing, secret: str) -> None:
    if records.any_exist(db):
        raise SetupLinkError("The first account exists already. Sign in instead.")
    if not SETUP_LINKS.rows(db, ring, setup_links.c.secret_hash == digest(secret)):
        raise SetupLinkError("Use a set-up link that the server printed when it started.")
