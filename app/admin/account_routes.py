"""Administrators add, change and delete accounts."""

from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import Connection

from app.accounts import passwords, records, revoking
from app.accounts.auth import ADMINISTRATORS_ONLY, Administrator
from app.accounts.schemas import Revocation, Revoked
from app.admin import accounts
from app.admin.account_schemas import AccountChange, AccountList, ManagedAccount, NewAccount
from app.audit.events import note
from app.http.context import OpenStore

router = APIRouter(
    prefix="/api/v1/accounts", tags=["administration"], dependencies=[ADMINISTRATORS_ONLY]
)


@router.get("")
async def list_accounts(store: OpenStore) -> AccountList:
    return AccountList(items=await store.catalogue.read(accounts.describe))


@router.post("", status_code=201)
async def add_account(form: NewAccount, caller: Administrator, store: OpenStore) -> ManagedAccount:
    note(detail=form.summary())
    name = records.check_name(form.name)
    hashed = await passwords.hash_new_on_thread(form.password)

    def add(db: Connection) -> ManagedAccount:
        account = records.create(
            db, store.vault.ring, name, hashed, is_admin=form.is_admin, quota=form.quota
        )
        return accounts.describe(db, account)[0]

    return await caller.change(store, add)


@router.patch("/{name}")
async def change_account(
    name: str, form: AccountChange, caller: Administrator, store: OpenStore
) -> ManagedAccount:
    note(detail=f"{name}: {form.summary()}")
    hashed = None if form.password is None else await passwords.hash_new_on_thread(form.password)

    def change(db: Connection) -> ManagedAccount:
        account = records.named(db, store.vault.ring, name)
        accounts.change(db, store.vault.ring, account, form, hashed)
        return accounts.describe(db, account)[0]

    return await caller.change(store, change)


@router.post("/{name}/revoke-access")
async def revoke_access(
    name: str, caller: Administrator, store: OpenStore, form: Revocation | None = None
) -> Revoked:
    """Ends its sessions, its tokens and, if asked, its links. The calling session stays."""
    note(detail=name)

    def revoke(db: Connection) -> Revoked:
        ring, links = store.vault.ring, form is not None and form.links
        account = records.named(db, ring, name)
        return revoking.revoke_all(db, ring, account.id, links=links, session_id=caller.session_id)

    revoked = await caller.change(store, revoke)
    note(detail=f"{name}: {revoked}")
    store.garbage_waiting.set()
    return revoked


@router.delete("/{name}", status_code=204)
async def delete_account(
    name: str,
    caller: Administrator,
    store: OpenStore,
    delete_files: Annotated[bool, Query(description="Needed if its home holds anything.")] = False,
) -> None:
    """Its home is deleted for good. What it wrote in teams stays."""
    note(detail=name)

    def remove(db: Connection) -> None:
        ring = store.vault.ring
        accounts.remove(db, ring, records.named(db, ring, name), delete_files=delete_files)

    await caller.change(store, remove)
    store.garbage_waiting.set()
