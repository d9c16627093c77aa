"""What an administrator, or the operator at the command line, does to an account."""

from sqlalchemy import Connection, delete, insert, select

from app.accounts import attempts, credentials, departure, login, records, second_factor
from app.accounts.records import Account
from app.admin.account_schemas import AccountChange, ManagedAccount
from app.errors import ConflictError
from app.storage import removal, schema
from app.storage.schema import accounts, as_datetime, former_accounts, members, now, spaces
from app.storage.spaces import set_quota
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


def change(db: Connection, account: Account, wanted: AccountChange) -> None:
    """All but the password, which must be hashed before the transaction."""
    if wanted.is_admin is False or wanted.disabled:
        _spare_last_administrator(db, account)
    if wanted.is_admin is not None:
        records.change(db, account.id, is_admin=wanted.is_admin)
    if wanted.disabled is not None:
        records.change(db, account.id, disabled_at=now() if wanted.disabled else None)
    if "quota" in wanted.model_fields_set:
        set_quota(db, account.home_id, wanted.quota)
    if wanted.totp is False:
        second_factor.turn_off(db, account.id)


def reset_password(db: Connection, ring: KeyRing, account: Account, password_hash: str) -> None:
    records.change(db, account.id, password_hash=password_hash)
    credentials.end_sessions(db, account.id)
    attempts.clear(db, login.subject(ring, account.name))


def rescue(db: Connection, ring: KeyRing, name: str, password_hash: str, *, promote: bool) -> None:
    account = records.named(db, name)
    reset_password(db, ring, account, password_hash)
    change(db, account, AccountChange(disabled=False, totp=False, is_admin=promote or None))
    attempts.clear_all(db)  # Any address may be the one that its owner signs in from.


def remove(db: Connection, account: Account, *, delete_files: bool) -> None:
    """What it wrote in teams stays, under its name."""
    _spare_last_administrator(db, account)
    if not delete_files and removal.holds_anything(db, account.home_id):
        raise ConflictError("The account's home is not empty. Send delete_files=true to lose it.")
    departure.end_links_and_uploads(db, account.id)
    for table in (members, schema.credentials, schema.recovery_codes):
        db.execute(delete(table).where(table.c.account_id == account.id))
    db.execute(delete(accounts).where(accounts.c.id == account.id))
    db.execute(insert(former_accounts).values(id=account.id, name=account.name))
    removal.remove_space(db, account.home_id)


def _spare_last_administrator(db: Connection, account: Account) -> None:
    enabled = select(accounts.c.id).where(accounts.c.is_admin, accounts.c.disabled_at.is_(None))
    if db.scalars(enabled.limit(2)).all() == [account.id]:
        raise ConflictError("This is the last enabled administrator. Make another one first.")
