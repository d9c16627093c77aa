"""Accounts in the catalogue."""

import logging
import re
import unicodedata
from typing import NamedTuple

import precis_i18n
from sqlalchemy import Connection, func, select

from app.access import revocations
from app.access.changes import EndPasskeys, EndPasswordLinks, SetEmail, SetIdentity, SetSignIn
from app.db import spaces
from app.db.access_rows import ACCOUNTS, AnyRow
from app.db.schema import accounts, identities, passkeys, password_links, recovery_codes
from app.runtime.clock import now
from app.runtime.errors import AlreadyExistsError, DamagedError, InvalidRequestError, NotFoundError
from app.runtime.ids import new_id
from app.runtime.name_folding import fold
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

LONGEST_TYPED_NAME = 256
"""A name has 64 characters at most, and a character decomposes into at most four."""

_IDENTIFIER = precis_i18n.get_profile("IdentifierClass")
"""RFC 8264: letters and digits with their marks, nothing invisible, and joiners where needed."""
_JOINERS = "\u200c\u200d"

NO_PASSWORD = "!"
"""In place of a hash. No password matches it."""

HAS_PASSWORD = accounts.c.password_hash != NO_PASSWORD
HAS_IDENTITY = select(identities).where(identities.c.account_id == accounts.c.id).exists()
PASSKEY_COUNT = select(func.count()).where(passkeys.c.account_id == accounts.c.id).scalar_subquery()
CAN_SIGN_IN = HAS_PASSWORD | HAS_IDENTITY | (PASSKEY_COUNT > 0)


class Account(NamedTuple):
    id: bytes
    name: str
    is_admin: bool
    home_id: bytes


def canonical_name(name: str) -> str:
    """As a name is stored: in lower case, and without the space that a phone's keyboard adds."""
    # Normalising takes quadratic time. A name that is cut here is still too long to match any.
    lowered = name.strip()[: LONGEST_TYPED_NAME + 1].lower()
    return unicodedata.normalize("NFC", lowered.replace("i\u0307", "i"))  # From the Turkish İ.


def is_same_name(typed: str, name: str) -> bool:
    return fold(canonical_name(typed)) == fold(name)


def check_name(name: str) -> str:
    name = canonical_name(name)
    bases = "".join(c for c in name if unicodedata.category(c)[0] != "M" and c not in _JOINERS)
    try:
        # NFKC, since the RFC would refuse letters in daily use, such as the Thai vowel AM.
        _IDENTIFIER.enforce(unicodedata.normalize("NFKC", name))
        is_valid = re.fullmatch(r"\w.{0,63}", name) and re.fullmatch(r"[\w.@+-]+", bases)
    except UnicodeError:
        is_valid = None
    if not is_valid:
        raise InvalidRequestError(
            "An account's name is 1 to 64 letters, digits or . _ @ + -, "
            "and begins with a letter or digit."
        )
    return name


def create(
    db: Connection,
    ring: KeyRing,
    name: str,
    password_hash: str,
    *,
    is_admin: bool,
    quota: int | None = None,
) -> Account:
    name = check_name(name)
    if _names_like(db, name):
        raise AlreadyExistsError("An account has that name already.")
    account = Account(new_id(), name, is_admin, spaces.create(db, quota))
    ACCOUNTS.insert(db, ring, password_hash=password_hash, created_at=now(), **account._asdict())
    return account


def stored_name(db: Connection, typed: str) -> str | None:
    """That of the account which is meant. Two that fold alike each need their own spelling."""
    name = canonical_name(typed)
    alike = _names_like(db, name)
    return name if name in alike else alike[0] if len(alike) == 1 else None


def _names_like(db: Connection, name: str) -> list[str]:
    wanted = fold(name)
    return [each for each in db.scalars(select(accounts.c.name)) if fold(each) == wanted]


def row_named(db: Connection, name: str) -> AnyRow | None:
    """The account's row, with its seal unchecked. Use `find` or `named` to grant anything."""
    return db.execute(select(accounts).where(accounts.c.name == stored_name(db, name))).first()


def find(db: Connection, ring: KeyRing, name: str) -> tuple[Account, str] | None:
    """The account, and its password's hash."""
    if (row := row_named(db, name)) is None or not ACCOUNTS.has_valid_seal(ring, row):
        return None
    return Account(row.id, row.name, row.is_admin, row.home_id), row.password_hash


def named(db: Connection, ring: KeyRing, name: str) -> Account:
    if (found := find(db, ring, name)) is not None:
        return found[0]
    if row_named(db, name) is None:
        raise NotFoundError("There is no such account.")
    raise DamagedError("The account's row fails its seal. `strongroom user rescue` renews it.")


def enabled(db: Connection, ring: KeyRing, account_id: bytes) -> Account | None:
    rows = ACCOUNTS.rows(db, ring, accounts.c.id == account_id, accounts.c.disabled_at.is_(None))
    return next((Account(row.id, row.name, row.is_admin, row.home_id) for row in rows), None)


def has_password(db: Connection, account_id: bytes) -> bool:
    return bool(db.scalar(select(HAS_PASSWORD).where(accounts.c.id == account_id)))


def has_identity(db: Connection, account_id: bytes) -> bool:
    return bool(db.scalar(select(accounts.c.id).where(accounts.c.id == account_id, HAS_IDENTITY)))


def can_sign_in(db: Connection, account_id: bytes) -> bool:
    return bool(db.scalar(select(accounts.c.id).where(accounts.c.id == account_id, CAN_SIGN_IN)))


def count_passkeys(db: Connection, account_id: bytes) -> int:
    return db.execute(select(func.count()).where(passkeys.c.account_id == account_id)).scalar_one()


def is_disabled(db: Connection, account_id: bytes) -> bool:
    return db.scalar(select(accounts.c.disabled_at).where(accounts.c.id == account_id)) is not None


def email_of(db: Connection, ring: KeyRing, account_id: bytes) -> str | None:
    sealed = db.scalar(select(accounts.c.sealed_email).where(accounts.c.id == account_id))
    return open_email(ring, account_id, sealed)


def open_email(ring: KeyRing, account_id: bytes, sealed: bytes | None) -> str | None:
    try:
        if sealed is not None:
            return ring.envelopes.open("login", b"email" + account_id, sealed).decode()
    except EnvelopeError:
        log.error("The sealed mail address of account %s is damaged.", account_id.hex())
    return None


def change(db: Connection, ring: KeyRing, account_id: bytes, **values: object) -> None:
    """Update the row. Call `persist_sign_in` next if restoring a backup must not undo this."""
    ACCOUNTS.update(db, ring, accounts.c.id == account_id, **values)


def set_password(db: Connection, ring: KeyRing, account_id: bytes, password_hash: str) -> None:
    change(db, ring, account_id, password_hash=password_hash)
    persist_sign_in(db, ring, account_id)
    end_password_links(db, ring, account_id)


def set_email(db: Connection, ring: KeyRing, account_id: bytes, email: str | None) -> None:
    """A password link may have gone to the earlier address, and so ends."""
    if email != (earlier := email_of(db, ring, account_id)):
        revocations.apply_and_record(db, ring, SetEmail(account_id=account_id, email=email))
        if earlier is not None:
            end_password_links(db, ring, account_id)


def set_identity(db: Connection, ring: KeyRing, account_id: bytes, subject: bytes | None) -> None:
    revocations.apply_and_record(db, ring, SetIdentity(account_id=account_id, subject_hash=subject))


def end_password_links(db: Connection, ring: KeyRing, account_id: bytes) -> None:
    if db.scalar(select(password_links.c.account_id).filter_by(account_id=account_id).limit(1)):
        revocations.apply_and_record(db, ring, EndPasswordLinks(account_id=account_id))


def end_passkeys(db: Connection, ring: KeyRing, account_id: bytes) -> None:
    if ids := tuple(db.scalars(select(passkeys.c.id).filter_by(account_id=account_id))):
        revocations.apply_and_record(db, ring, EndPasskeys(ids=ids))


def persist_sign_in(db: Connection, ring: KeyRing, account_id: bytes) -> None:
    """Record the password, second factor and flags as a revocation, which outlasts a restore."""
    codes = select(recovery_codes.c.code_hash).where(recovery_codes.c.account_id == account_id)
    for row in ACCOUNTS.rows(db, ring, accounts.c.id == account_id):
        fields = row._asdict() | {"account_id": account_id, "code_hashes": db.scalars(codes).all()}
        revocations.apply_and_record(db, ring, SetSignIn.model_validate(fields))


def any_exist(db: Connection) -> bool:
    return db.scalar(select(accounts.c.id).limit(1)) is not None
