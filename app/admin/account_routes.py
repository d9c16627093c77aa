"""Administrators add, change and delete accounts."""

from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import Connection

from app.accounts import passwords, records
from app.accounts.auth import ADMINISTRATORS_ONLY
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
async def add_account(form: NewAccount, store: OpenStore) -> ManagedAccount:
    note(detail=form.summary())
    name = records.check_name(form.name)
    hashed = await passwords.hash_new_on_thread(form.password)

    def add(db: Connection) -> ManagedAccount:
        account = records.create(db, name, hashed, is_admin=form.is_admin, quota=form.quota)
        return accounts.describe(db, account)[0]

    return await store.catalogue.write(add)


@router.patch("/{name}")
async def change_account(name: str, form: AccountChange, store: OpenStore) -> ManagedAccount:
    note(detail=f"{name}: {form.summary()}")
    hashed = None if form.password is None else await passwords.hash_new_on_thread(form.password)

    def change(db: Connection) -> ManagedAccount:
        account = records.named(db, name)
        accounts.change(db, account, form)
        if hashed is not None:
            accounts.reset_password(db, store.vault.ring, account, hashed)
        return accounts.describe(db, account)[0]

    return await store.catalogue.write(change)


@router.delete("/{name}", status_code=204)
async def delete_account(
    name: str,
    store: OpenStore,
    delete_files: Annotated[bool, Query(description="Needed if its home holds anything.")] = False,
) -> None:
    """Its home is deleted for good. What it wrote in teams stays."""
    note(detail=name)
    await store.catalogue.write(
        lambda db: accounts.remove(db, records.named(db, name), delete_files=delete_files)
    )
    store.garbage_waiting.set()
