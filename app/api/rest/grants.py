"""Sharing folders with colleagues and teams."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.access.grants import GrantRole
from app.api.audit_trail import note
from app.api.auth import Authenticated, SignedIn
from app.api.mounts import Files, SpaceName, file_systems, open_space
from app.api.preconditions import UNCONDITIONAL, as_id
from app.api.rest.schemas import Id
from app.fs import paths
from app.grants import service
from app.grants.service import Grantee, Shared
from app.http.context import store_of
from app.http.ids import parse_id
from app.runtime.clock import as_datetime

router = APIRouter(prefix="/api/v1", tags=["grants"], dependencies=[UNCONDITIONAL])


class NewGrant(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    account: str | None = Field(None, description="The colleague's name.")
    team: str | None = Field(None, description="Instead: the name or id of one of your teams.")
    role: GrantRole = "read"
    item_id: Id | None = Field(None, description="412 unless `path` names this folder.")

    @model_validator(mode="after")
    def _one_grantee(self) -> Self:
        if (self.account is None) == (self.team is None):
            raise ValueError("Give either an account or a team.")
        return self


class GrantInfo(BaseModel):
    id: str = Field(description="The grantee gives it as `?space=`.")
    space: str = Field(description="The id of the space that holds the folder.")
    path: str | None = Field(description="Null while the folder is in the trash.")
    account: str | None
    team: str | None
    role: GrantRole
    owner: str = Field(description="The account that shared it.")
    created_at: datetime

    @classmethod
    def of(cls, shared: Shared) -> Self:
        grant = shared.grant
        return cls(
            id=grant.id.hex(),
            space=grant.space_id.hex(),
            path=None if shared.path is None else paths.as_text(shared.path),
            role=grant.role,
            owner=grant.owner,
            created_at=as_datetime(grant.created_at),
            **shared.grantee._asdict(),
        )


class GrantList(BaseModel):
    items: list[GrantInfo]


class Colleague(BaseModel):
    """One of the two is null."""

    account: str | None
    team: str | None


class ColleagueList(BaseModel):
    items: list[Colleague]


@router.post(
    "/grants",
    status_code=201,
    responses={200: {"model": GrantInfo, "description": "It was shared with them already."}},
)
async def create_grant(fs: Files, form: NewGrant, response: Response) -> GrantInfo:
    """Share a folder with a colleague or a team, or change the role that they have in it."""
    note(path=form.path)
    path, grantee = paths.parse(form.path.removesuffix("/")), Grantee(form.account, form.team)
    shared, is_new = await service.create(fs, path, grantee, form.role, as_id(form.item_id))
    response.status_code = 201 if is_new else 200
    return GrantInfo.of(shared)


@router.get("/grants")
async def list_grants(
    caller: Authenticated, request: Request, space: SpaceName = None, path: str | None = None
) -> GrantList:
    """What the caller has shared, or everyone's grants of the folder at `path`."""
    note(path=path)
    if path is None and not space:
        mounts = await file_systems(request).all(caller.actor)
    else:
        mounts = [await open_space(request, caller.actor, space)]
    folder = None if path is None else paths.parse(path.removesuffix("/"))
    return GrantList(
        items=[GrantInfo.of(each) for fs in mounts for each in await service.find(fs, folder)]
    )


@router.delete("/grants/{grant_id}", status_code=204)
async def end_grant(
    grant_id: str, caller: Authenticated, request: Request, space: SpaceName = None
) -> None:
    """Stop sharing a folder, or leave one that was shared with you."""
    if space:
        mounts = [await open_space(request, caller.actor, space)]
    else:
        mounts = await file_systems(request).all(caller.actor)
    await service.end(mounts, parse_id(grant_id, "grant"))


@router.get("/colleagues")
async def list_colleagues(caller: SignedIn, request: Request) -> ColleagueList:
    """Whom the caller can share with."""
    store = store_of(request)
    found = await store.read_long(
        lambda db: service.colleagues(db, store.vault.ring, caller.account.id)
    )
    return ColleagueList(items=[Colleague(**each._asdict()) for each in found])
