"""Making, listing, changing and revoking links, and what drop links tell their owners."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from app.access.rights import Right
from app.api.audit_trail import note
from app.api.auth import Authenticated
from app.api.links.schemas import (
    DEFAULT_DROP_BYTES,
    DropNotice,
    DropNoticeList,
    NewShare,
    ShareChange,
    ShareInfo,
    ShareList,
)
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

Within = Annotated[str | None, Query(description="If given, the link must be in it.")]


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


@router.patch("/shares/{share_id}")
async def change_share(
    share_id: str, form: ShareChange, caller: Authenticated, request: Request, space: Within = None
) -> ShareInfo:
    """Change your link's expiry or password. A new password ends the visits under way."""
    fs, chosen = await _link(request, caller, share_id, space, own_only=True)
    wanted = service.Change()
    if "expires_at" in form.model_fields_set:
        wanted["expires_at"] = as_moment(form.expires_at) if form.expires_at else None
    if "password" in form.model_fields_set:
        await fs.confirm(Right.SHARE)  # Hashing is costly, so the right is checked first.
        wanted["password_hash"] = form.password and await passwords.hash_new(form.password)
    return ShareInfo.of(await service.change(fs, chosen, wanted), root_url(request))


@router.delete("/shares/{share_id}", status_code=204)
async def revoke_share(
    share_id: str, caller: Authenticated, request: Request, space: Within = None
) -> None:
    """End a link for good, with its unfinished uploads."""
    await service.revoke(*await _link(request, caller, share_id, space))


@router.delete("/shares/{share_id}/uploads", status_code=204)
async def cancel_dropped_uploads(
    share_id: str, caller: Authenticated, request: Request, space: Within = None
) -> None:
    """Cancel a drop link's unfinished uploads, and give it their room back."""
    await service.cancel_uploads(*await _link(request, caller, share_id, space))


@router.get("/drop-notices")
async def list_drop_notices(
    caller: Authenticated, request: Request, space: SpaceName = None
) -> DropNoticeList:
    """What each sender has put through your drop links since you dismissed it, the latest first."""
    found = [
        DropNotice.of(notice, fs.context.space_id)
        for fs in await _mounts(request, caller, space)
        for notice in await service.notices(fs)
    ]
    return DropNoticeList(items=sorted(found, key=lambda each: each.last_at, reverse=True))


@router.delete("/shares/{share_id}/notice", status_code=204)
async def dismiss_drop_notice(
    share_id: str, caller: Authenticated, request: Request, sender: str | None = None
) -> None:
    """Dismiss the notice about this sender, or about those who gave no name."""
    fs, chosen = await _link(request, caller, share_id, None, own_only=True)
    await service.dismiss_notice(fs, chosen, sender or None)


async def _link(
    request: Request,
    caller: Authenticated,
    share_id: str,
    space: str | None,
    *,
    own_only: bool = False,
) -> tuple[FileSystem, bytes]:
    chosen = parse_id(share_id, "link")
    note(link_id=chosen)
    mounts = await _mounts(request, caller, space)
    return await service.mount_of(mounts, chosen, own_only=own_only), chosen


async def _mounts(request: Request, caller: Authenticated, space: str | None) -> list[FileSystem]:
    if not space:
        return await file_systems(request).all(caller.actor)
    return [await open_space(request, caller.actor, space)]
