"""Accounts in the catalogue."""

import re
import unicodedata
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from app.errors import AlreadyExistsError, InvalidRequestError, NotFoundError
from app.storage import spaces
from app.storage.schema import accounts, new_id, now

COLUMNS = accounts.c["id", "name", "is_admin", "home_id"]


class Account(NamedTuple):
    id: bytes
    name: str
    is_admin: bool
    home_id: bytes


def canonical_name(name: str) -> str:
    """Account names ignore case, and the space that a phone's keyboard adds."""
    return unicodedata.normalize("NFC", name.strip().lower())


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", canonical_name(name)):
        raise InvalidRequestError(
            "An account's name is 1 to 64 letters, digits or . _ @ + -, "
            "and begins with a letter or digit."
        )
    return canonical_name(name)


def create(
    db: Connection, name: str, password_hash: str, *, is_admin: bool, quota: int | None = None
) -> Account:
    name = check_name(name)
    if find(db, name) is not None:
        raise AlreadyExistsError("An account has that name already.")
    account = Account(new_id(), name, is_admin, spaces.create(db, quota))
    row = account._asdict() | {"password_hash": password_hash, "created_at": now()}
    db.execute(insert(accounts).values(row))
    return account


def find(db: Connection, name: str) -> tuple[Account, str] | None:
    """The account, and its password's hash."""
    query = select(accounts.c.password_hash, *COLUMNS)
    row = db.execute(query.where(accounts.c.name == canonical_name(name))).first()
    return None if row is None else (Account(*row[1:]), row.password_hash)


def named(db: Connection, name: str) -> Account:
    if (found := find(db, name)) is None:
        raise NotFoundError("There is no such account.")
    return found[0]


def is_disabled(db: Connection, account_id: bytes) -> bool:
    return db.scalar(select(accounts.c.disabled_at).where(accounts.c.id == account_id)) is not None


def change(db: Connection, account_id: bytes, **values: object) -> None:
    db.execute(update(accounts).where(accounts.c.id == account_id).values(values))


def any_exist(db: Connection) -> bool:
    return db.scalar(select(accounts.c.id).limit(1)) is not None
