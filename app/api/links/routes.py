"""Making, listing and revoking links."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from app.access.rights import Right
from app.api.audit_trail import note
from app.api.auth import Authenticated
from app.api.links.schemas import DEFAULT_DROP_BYTES, NewShare, ShareInfo, ShareList
from app.api.mounts import Files, SpaceName, file_systems, open_space, refuse_empty_space
from app.api.preconditions import as_id
from app.fs import paths
from app.fs.filesystem import FileSystem
from app.http.context import root_url
from app.http.ids import parse_id
from app.links import passwords, service
from app.links.records import Terms
from app.runtime.clock import as_moment

router = APIRouter(prefix="/api/v1", tags=["links"])


@router.post("/shares", status_code=201)
async def create_share(fs: Files, form: NewShare, request: Request) -> ShareInfo:
    """Make a link to a file or folder, or a drop link through which strangers can upload."""
    note(path=form.path)  # The audit log needs the path even if the request is refused early.
    path = paths.parse(form.path.removesuffix("/"))
    if not path:
        refuse_empty_space(request)
    if form.password:
        await fs.confirm(Right.SHARE)  # Hashing is costly, so the right is checked first.
    terms = Terms(
        form.kind,
        form.password and await passwords.hash_new(form.password),
        as_moment(form.expires_at) if form.expires_at else None,
        form.max_downloads,
        (form.max_bytes or DEFAULT_DROP_BYTES) if form.kind == "drop" else None,
    )
    link = await service.create(fs, path, terms, as_id(form.item_id))
    note(link_id=link.share.id)
    return ShareInfo.of(link, root_url(request))


@router.get("/shares")
async def list_shares(
    caller: Authenticated, request: Request, space: SpaceName = None, path: str | None = None
) -> ShareList:
    """The caller's links, or everyone's to the item at `path`, the latest first.

    A team's readers see only their own. A link would give them more than reading.
    """
    note(path=path)
    if path is None:
        mounts = await _mounts(request, caller, space)
        links = [link for fs in mounts for link in await service.find(fs, None)]
    else:
        fs = await open_space(request, caller.actor, space)
        links = await service.find(fs, paths.parse(path.removesuffix("/")))
    links.sort(key=lambda link: link.share.created_at, reverse=True)
    return ShareList(items=[ShareInfo.of(link, root_url(request)) for link in links])


@router.delete("/shares/{share_id}", status_code=204)
async def revoke_share(
    share_id: str,
    caller: Authenticated,
    request: Request,
    space: Annotated[str | None, Query(description="If given, the link must be in it.")] = None,
) -> None:
    """End a link for good, with its unfinished uploads."""
    chosen = parse_id(share_id, "link")
    note(link_id=chosen)
    await service.revoke(await _mounts(request, caller, space), chosen)


async def _mounts(request: Request, caller: Authenticated, space: str | None) -> list[FileSystem]:
    if not space:
        return await file_systems(request).all(caller.actor)
    return [await open_space(request, caller.actor, space)]
