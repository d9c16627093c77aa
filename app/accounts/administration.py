"""What an administrator, or the operator at the command line, does to an account."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from app.access import revocations
from app.access.changes import CloseAccount
from app.accounts import attempts, credentials, login, passwords, records, revocation, second_factor
from app.accounts.callers import Caller
from app.accounts.records import Account
from app.accounts.revocation import RevokedCounts
from app.db.access_rows import ACCOUNTS, AnyRow
from app.db.schema import accounts, former_accounts, password_links, recovery_codes, spaces, teams
from app.db.spaces import set_quota
from app.fs import purging
from app.runtime.clock import now
from app.runtime.errors import ConflictError, DamagedError
from app.store.store import Store
from app.vault.keyring import KeyRing

_LINK_EXPIRY = select(func.max(password_links.c.expires_at)).where(
    password_links.c.account_id == accounts.c.id
)
_MANAGED = select(
    accounts,
    *spaces.c["used", "quota"],
    records.HAS_IDENTITY.label("sso"),
    records.PASSKEY_COUNT.label("passkeys"),
    _LINK_EXPIRY.scalar_subquery().label("link_expires_at"),
).join_from(accounts, spaces)


class AccountSummary(NamedTuple):
    id: bytes
    name: str
    is_admin: bool
    disabled: bool
    totp: bool
    used: int
    quota: int | None
    created_at: int
    email: str | None
    has_password: bool
    passkeys: int
    sso: bool
    link_expires_at: int | None


class AccountUpdate(NamedTuple):
    """A field that has its default leaves the account as it is."""

    is_admin: bool | None = None
    disabled: bool | None = None
    sets_quota: bool = False
    quota: int | None = None
    turns_totp_off: bool = False
    keep_tokens: bool = False
    sets_email: bool = False
    email: str | None = None
    ends_passkeys: bool = False
    disconnects_sso: bool = False


async def list_all(store: Store) -> list[AccountSummary]:
    return await store.catalogue.read(lambda db: describe(db, store.vault.ring))


async def add(
    store: Store,
    caller: Caller,
    name: str,
    password: str,
    *,
    email: str | None,
    is_admin: bool,
    quota: int | None,
) -> AccountSummary:
    name = records.check_name(name)
    hashed = await passwords.hash_new_on_thread(password)

    def create(db: Connection) -> AccountSummary:
        account = records.create(db, store.vault.ring, name, hashed, is_admin=is_admin, quota=quota)
        records.set_email(db, store.vault.ring, account.id, email)
        return describe(db, store.vault.ring, account)[0]

    return await caller.change(store, create)


async def change(
    store: Store, caller: Caller, name: str, wanted: AccountUpdate, password: str | None
) -> AccountSummary:
    hashed = None if password is None else await passwords.hash_new_on_thread(password)

    def update(db: Connection) -> AccountSummary:
        account = records.named(db, store.vault.ring, name)
        _update(db, store.vault.ring, account, wanted, hashed)
        return describe(db, store.vault.ring, account)[0]

    return await caller.change(store, update)


async def revoke_access(store: Store, caller: Caller, name: str, *, links: bool) -> RevokedCounts:
    def revoke(db: Connection) -> RevokedCounts:
        ring, spared = store.vault.ring, caller.session_id
        account = records.named(db, ring, name)
        return revocation.revoke_all(db, ring, account.id, links=links, session_id=spared)

    revoked = await caller.change(store, revoke)
    store.garbage_waiting.set()
    return revoked


async def remove(store: Store, caller: Caller, name: str, *, delete_files: bool) -> None:
    await caller.change(
        store, lambda db: _remove(db, store.vault.ring, name, delete_files=delete_files)
    )
    store.garbage_waiting.set()


def describe(db: Connection, ring: KeyRing, only: Account | None = None) -> list[AccountSummary]:
    query = _MANAGED if only is None else _MANAGED.where(accounts.c.id == only.id)
    return [
        AccountSummary(
            id=row.id,
            name=row.name,
            is_admin=row.is_admin,
            disabled=row.disabled_at is not None,
            totp=row.totp_step is not None,
            used=row.used,
            quota=row.quota,
            created_at=row.created_at,
            email=records.open_email(ring, row.id, row.sealed_email),
            has_password=row.password_hash != records.NO_PASSWORD,
            passkeys=row.passkeys,
            sso=bool(row.sso),
            link_expires_at=row.link_expires_at if (row.link_expires_at or 0) > now() else None,
        )
        for row in db.execute(query.order_by(accounts.c.name))
    ]


def rescue(
    db: Connection, ring: KeyRing, name: str, hashed: str, *, promote: bool, keep_tokens: bool
) -> None:
    """Let a locked-out account in again, even one whose row fails its seal."""
    if (row := records.row_named(db, name)) is not None and not ACCOUNTS.has_valid_seal(ring, row):
        _renew_seal(db, ring, row)
    wanted = AccountUpdate(
        disabled=False,
        turns_totp_off=True,
        ends_passkeys=True,
        is_admin=promote or None,
        keep_tokens=keep_tokens,
    )
    _update(db, ring, records.named(db, ring, name), wanted, hashed)
    attempts.clear_all(db)  # Any address may be the one that the account's owner signs in from.


def reset_password(db: Connection, ring: KeyRing, account: Account, hashed: str) -> None:
    _update(db, ring, account, AccountUpdate(), hashed)


def disable(db: Connection, ring: KeyRing, account: Account) -> None:
    _update(db, ring, account, AccountUpdate(disabled=True), None)


def _update(
    db: Connection, ring: KeyRing, account: Account, wanted: AccountUpdate, hashed: str | None
) -> None:
    if wanted.is_admin is False or wanted.disabled:
        _spare_last_administrator(db, account)
    if wanted.sets_quota:
        set_quota(db, account.home_id, wanted.quota)
    is_enabling = wanted.disabled is False and records.is_disabled(db, account.id)
    columns: dict[str, object] = {} if hashed is None else {"password_hash": hashed}
    if wanted.is_admin is not None:
        columns["is_admin"] = wanted.is_admin
    if wanted.disabled is not None:
        columns["disabled_at"] = now() if wanted.disabled else None
    if columns:
        records.change(db, ring, account.id, **columns)
        records.persist_sign_in(db, ring, account.id)
    if hashed is not None or wanted.disabled:
        records.end_password_links(db, ring, account.id)
    _update_ways_in(db, ring, account, wanted)
    if hashed is not None or is_enabling:
        credentials.end_all(db, ring, account.id, keep_tokens=wanted.keep_tokens)
    if hashed is not None or is_enabling or wanted.turns_totp_off:
        login.clear_failures(db, ring, account)


def _update_ways_in(db: Connection, ring: KeyRing, account: Account, wanted: AccountUpdate) -> None:
    if wanted.sets_email:
        records.set_email(db, ring, account.id, wanted.email)
    if wanted.ends_passkeys:
        records.end_passkeys(db, ring, account.id)
    if wanted.disconnects_sso:
        records.set_identity(db, ring, account.id, None)
    if wanted.turns_totp_off:
        second_factor.turn_off(db, ring, account.id)


def _remove(db: Connection, ring: KeyRing, name: str, *, delete_files: bool) -> None:
    """The account's name is kept, since it is the author of versions that stay in teams."""
    account = records.named(db, ring, name)
    _spare_last_administrator(db, account)
    if not delete_files and purging.holds_anything(db, account.home_id):
        raise ConflictError(
            "The account's home is not empty. Hand it over, or send delete_files=true to lose it."
        )
    revocations.apply_and_record(db, ring, CloseAccount(account_id=account.id, at=now()))
    db.execute(delete(recovery_codes).where(recovery_codes.c.account_id == account.id))
    db.execute(delete(accounts).where(accounts.c.id == account.id))
    db.execute(insert(former_accounts).values(id=account.id, name=account.name))
    purging.remove_space(db, account.home_id)


def _renew_seal(db: Connection, ring: KeyRing, row: AnyRow) -> None:
    """The row may be forged, so the account is demoted, and its home must be nobody else's."""
    others = select(accounts.c.id).where(accounts.c.home_id == row.home_id, accounts.c.id != row.id)
    if db.scalar(others.union(select(teams.c.id).where(teams.c.id == row.home_id))):
        raise DamagedError(
            "The account's row fails its seal, and names another's folder as its home. Someone "
            "has tampered with the catalogue: restore a backup."
        )
    ACCOUNTS.reseal(db, ring, row, is_admin=False)


def _spare_last_administrator(db: Connection, account: Account) -> None:
    enabled = select(accounts.c.id).where(accounts.c.is_admin, accounts.c.disabled_at.is_(None))
    if db.scalars(enabled.where(records.CAN_SIGN_IN).limit(2)).all() == [account.id]:
        raise ConflictError("This is the last enabled administrator. Make another one first.")
