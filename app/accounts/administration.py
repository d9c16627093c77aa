"""What an administrator, or the operator at the command line, does to an account."""

from sqlalchemy import Connection, delete, insert, select

from app.access import revocations
from app.access.changes import CloseAccount
from app.accounts import attempts, credentials, login, records, second_factor
from app.accounts.records import Account
from app.api.admin.account_schemas import AccountChange, ManagedAccount
from app.db.access_rows import ACCOUNTS, AnyRow
from app.db.schema import accounts, former_accounts, recovery_codes, spaces, teams
from app.db.spaces import set_quota
from app.fs import removal
from app.runtime.clock import as_datetime, now
from app.runtime.errors import ConflictError, DamagedError
from app.vault.keyring import KeyRing

_MANAGED = select(accounts, spaces.c.used, spaces.c.quota).join_from(accounts, spaces)


def describe(db: Connection, only: Account | None = None) -> list[ManagedAccount]:
    query = _MANAGED if only is None else _MANAGED.where(accounts.c.id == only.id)
    return [
        ManagedAccount(
            id=row.id.hex(),
            name=row.name,
            is_admin=row.is_admin,
            disabled=row.disabled_at is not None,
            totp=row.totp_step is not None,
            used=row.used,
            quota=row.quota,
            created_at=as_datetime(row.created_at),
        )
        for row in db.execute(query.order_by(accounts.c.name))
    ]


def change(
    db: Connection, ring: KeyRing, account: Account, wanted: AccountChange, hashed: str | None
) -> None:
    """A new password must be hashed before the transaction."""
    if wanted.is_admin is False or wanted.disabled:
        _spare_last_administrator(db, account)
    if "quota" in wanted.model_fields_set:
        set_quota(db, account.home_id, wanted.quota)
    is_enabling = wanted.disabled is False and records.is_disabled(db, account.id)
    columns: dict[str, object] = {} if hashed is None else {"password_hash": hashed}
    if wanted.is_admin is not None:
        columns["is_admin"] = wanted.is_admin
    if wanted.disabled is not None:
        columns["disabled_at"] = now() if wanted.disabled else None
    if columns:
        records.change(db, ring, account.id, **columns)
        records.keep_sign_in(db, ring, account.id)
    if wanted.totp is False:
        second_factor.turn_off(db, ring, account.id)
    if hashed is not None or is_enabling:
        credentials.end_all(db, ring, account.id, keep_tokens=wanted.keep_tokens)
    if hashed is not None or is_enabling or wanted.totp is False:
        login.clear_failures(db, ring, account)


def rescue(
    db: Connection, ring: KeyRing, name: str, hashed: str, *, promote: bool, keep_tokens: bool
) -> None:
    if (row := records.row_named(db, name)) is not None and not ACCOUNTS.holds(ring, row):
        _renew_seal(db, ring, row)
    wanted = AccountChange(
        disabled=False, totp=False, is_admin=promote or None, keep_tokens=keep_tokens
    )
    change(db, ring, records.named(db, ring, name), wanted, hashed)
    attempts.clear_all(db)  # Any address may be the one that its owner signs in from.


def remove(db: Connection, ring: KeyRing, account: Account, *, delete_files: bool) -> None:
    """What it wrote in teams stays, under its name."""
    _spare_last_administrator(db, account)
    if not delete_files and removal.holds_anything(db, account.home_id):
        raise ConflictError("The account's home is not empty. Send delete_files=true to lose it.")
    revocations.enact(db, ring, CloseAccount(account_id=account.id, at=now()))
    db.execute(delete(recovery_codes).where(recovery_codes.c.account_id == account.id))
    db.execute(delete(accounts).where(accounts.c.id == account.id))
    db.execute(insert(former_accounts).values(id=account.id, name=account.name))
    removal.remove_space(db, account.home_id)


def _renew_seal(db: Connection, ring: KeyRing, row: AnyRow) -> None:
    """Nothing in the row can be believed. So it is demoted, and its home must be nobody else's."""
    others = select(accounts.c.id).where(accounts.c.home_id == row.home_id, accounts.c.id != row.id)
    if db.scalar(others.union(select(teams.c.id).where(teams.c.id == row.home_id))):
        raise DamagedError(
            "The account's row fails its seal, and names another's folder as its home. Someone "
            "has tampered with the catalogue: restore a backup."
        )
    ACCOUNTS.vouch_for(db, ring, row, is_admin=False)


def _spare_last_administrator(db: Connection, account: Account) -> None:
    enabled = select(accounts.c.id).where(accounts.c.is_admin, accounts.c.disabled_at.is_(None))
    if db.scalars(enabled.limit(2)).all() == [account.id]:
        raise ConflictError("This is the last enabled administrator. Make another one first.")
