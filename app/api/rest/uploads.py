"""The caller's unfinished uploads, by which a client goes on with one or gives it up."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from app.api.auth import Authenticated
from app.api.mounts import file_systems
from app.fs import paths
from app.fs.uploads import Unfinished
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
    is_resumable: bool = Field(description="False if a sync or S3 client began it.")
    expires_at: datetime

    @classmethod
    def of(cls, space_id: bytes, upload: Unfinished) -> Self:
        state, plan = upload.state, upload.state.plan
        return cls(
            id=state.id.hex(),
            space=space_id.hex(),
            path=paths.as_text(upload.path),
            size=state.length,
            offset=state.received,
            crc32=upload.crc32,
            cipher=plan.cipher,
            device=plan.device,
            modified_at=None if plan.modified_at is None else as_datetime(plan.modified_at),
            overwrite=plan.overwrite,
            item_id=None if plan.item_id is None else plan.item_id.hex(),
            is_resumable=not plan.is_in_parts,
            expires_at=as_datetime(state.expires_at),
        )


class UploadList(BaseModel):
    items: list[UnfinishedUpload]


@router.get("/uploads")
async def list_uploads(
    caller: Authenticated, request: Request, checksums: bool = False
) -> UploadList:
    """The caller's unfinished uploads: the home's, then each team's, the latest first."""
    return UploadList(
        items=[
            UnfinishedUpload.of(fs.context.mount_id, upload)
            for fs in await file_systems(request).all(caller.actor)
            for upload in await fs.uploads.unfinished(with_checksums=checksums)
        ]
    )
