"""Administrators add, change and delete accounts."""

from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import Connection

from app.accounts import administration, passwords, records, revocation
from app.api.accounts.schemas import Revocation, Revoked
from app.api.admin.account_schemas import AccountChange, AccountList, ManagedAccount, NewAccount
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY, Administrator
from app.http.context import OpenStore

router = APIRouter(
    prefix="/api/v1/accounts", tags=["administration"], dependencies=[ADMINISTRATORS_ONLY]
)


@router.get("")
async def list_accounts(store: OpenStore) -> AccountList:
    return AccountList(items=await store.catalogue.read(administration.describe))


@router.post("", status_code=201)
async def add_account(form: NewAccount, caller: Administrator, store: OpenStore) -> ManagedAccount:
    note(detail=form.summary())
    name = records.check_name(form.name)
    hashed = await passwords.hash_new_on_thread(form.password)

    def add(db: Connection) -> ManagedAccount:
        account = records.create(
            db, store.vault.ring, name, hashed, is_admin=form.is_admin, quota=form.quota
        )
        return administration.describe(db, account)[0]

    return await caller.change(store, add)


@router.patch("/{name}")
async def change_account(
    name: str, form: AccountChange, caller: Administrator, store: OpenStore
) -> ManagedAccount:
    note(detail=f"{name}: {form.summary()}")
    hashed = None if form.password is None else await passwords.hash_new_on_thread(form.password)

    def change(db: Connection) -> ManagedAccount:
        account = records.named(db, store.vault.ring, name)
        administration.change(db, store.vault.ring, account, form, hashed)
        return administration.describe(db, account)[0]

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
        return revocation.revoke_all(
            db, ring, account.id, links=links, session_id=caller.session_id
        )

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
        administration.remove(db, ring, records.named(db, ring, name), delete_files=delete_files)

    await caller.change(store, remove)
    store.garbage_waiting.set()
