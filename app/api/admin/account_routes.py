"""Administrators add, change and delete accounts."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.accounts import administration, succession
from app.api.accounts.schemas import Revocation, Revoked
from app.api.admin import invitation_routes
from app.api.admin.account_schemas import (
    AccountChange,
    AccountList,
    HandOverOrder,
    HandOverOutcome,
    ManagedAccount,
    NewAccount,
)
from app.api.audit_trail import note
from app.api.auth import ADMINISTRATORS_ONLY, Administrator
from app.http.context import OpenStore

_own = APIRouter(prefix="/api/v1")


@_own.get("/accounts")
async def list_accounts(store: OpenStore) -> AccountList:
    return AccountList(
        items=[ManagedAccount.of(each) for each in await administration.list_all(store)]
    )


@_own.post("/accounts", status_code=201)
async def add_account(form: NewAccount, caller: Administrator, store: OpenStore) -> ManagedAccount:
    note(detail=form.summary())
    added = await administration.add(
        store,
        caller,
        form.name,
        form.password,
        email=form.email,
        is_admin=form.is_admin,
        quota=form.quota,
    )
    return ManagedAccount.of(added)


@_own.patch("/accounts/{name}")
async def change_account(
    name: str, form: AccountChange, caller: Administrator, store: OpenStore
) -> ManagedAccount:
    note(detail=f"{name}: {form.summary()}")
    changed = await administration.change(store, caller, name, form.as_update(), form.password)
    return ManagedAccount.of(changed)


@_own.post("/accounts/{name}/revoke-access")
async def revoke_access(
    name: str, caller: Administrator, store: OpenStore, form: Revocation | None = None
) -> Revoked:
    """Ends the account's sessions but the caller's, its tokens and, if asked, the links it owns."""
    note(detail=name)
    links = form is not None and form.links
    revoked = await administration.revoke_access(store, caller, name, links=links)
    note(detail=f"{name}: {revoked}")
    return Revoked(**revoked._asdict())


@_own.post("/accounts/{name}/hand-over")
async def hand_over(
    name: str, form: HandOverOrder, caller: Administrator, store: OpenStore
) -> HandOverOutcome:
    """Give the account's files, trash, links and grants to another. Repeat it if it is cut off."""
    note(detail=f"{name} to {form.to}")
    done = await succession.hand_over_account(store, caller, name, form.to)
    counts = f"{done.files} files, {done.trashed} trashed, {done.links} links, {done.grants} grants"
    note(detail=f"{name} to {form.to}: {counts}")
    return HandOverOutcome(**done._asdict())


@_own.delete("/accounts/{name}", status_code=204)
async def delete_account(
    name: str,
    caller: Administrator,
    store: OpenStore,
    delete_files: Annotated[bool, Query(description="Needed if its home holds anything.")] = False,
) -> None:
    """The account's home is deleted for good. What it wrote in teams stays."""
    note(detail=name)
    await administration.remove(store, caller, name, delete_files=delete_files)


# No prefix here: the logs know a route only by the path that its own router gave it.
router = APIRouter(tags=["administration"], dependencies=[ADMINISTRATORS_ONLY])
router.include_router(_own)
router.include_router(invitation_routes.router)
