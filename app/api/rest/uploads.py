"""The caller's unfinished uploads, by which a client goes on with one or gives it up."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.access import members
from app.api.auth import SignedIn
from app.fs import paths, resumable
from app.fs.resumable import State
from app.fs.tree import Tree
from app.http.context import OpenStore
from app.runtime.clock import as_datetime
from offload.devices.contract import Kind

router = APIRouter(prefix="/api/v1", tags=["uploads"])


class UnfinishedUpload(BaseModel):
    id: str = Field(description="Its URL is /uploads/{id}.")
    space: str
    path: str
    size: int | None = Field(description="Null while its length is deferred.")
    offset: int
    crc32: int | None = Field(description="Of the first `offset` bytes, with `checksums=true`.")
    cipher: str
    device: Kind | None
    modified_at: datetime | None
    overwrite: bool
    item_id: str | None
    expires_at: datetime

    @classmethod
    def of(cls, tree: Tree, state: State, *, with_checksum: bool) -> Self:
        plan = state.plan
        return cls(
            id=state.id.hex(),
            space=tree.space_id.hex(),
            path=paths.as_text(plan.path),
            size=state.length,
            offset=state.received,
            crc32=resumable.crc32(tree, state) if with_checksum else None,
            cipher=plan.cipher,
            device=plan.device,
            modified_at=None if plan.modified_at is None else as_datetime(plan.modified_at),
            overwrite=plan.overwrite,
            item_id=None if plan.item_id is None else plan.item_id.hex(),
            expires_at=as_datetime(state.expires_at),
        )


class UploadList(BaseModel):
    items: list[UnfinishedUpload]


@router.get("/uploads")
async def list_uploads(caller: SignedIn, store: OpenStore, checksums: bool = False) -> UploadList:
    """The caller's unfinished uploads: the home's, then each team's, the latest first."""
    account, ring = caller.account, store.vault.ring

    def look(db: Connection) -> UploadList:
        teams = [space_id for _, space_id, _ in members.teams_of(db, ring, account.id)]
        return UploadList(
            items=[
                UnfinishedUpload.of(tree, state, with_checksum=checksums)
                for tree in (Tree(db, ring, each) for each in (account.home_id, *teams))
                for state in resumable.unfinished(tree, account.id)
            ]
        )

    return await store.on_thread(store.catalogue.read_now, look)
