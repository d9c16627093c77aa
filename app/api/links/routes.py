"""Making, listing and revoking links."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from sqlalchemy import Connection

from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.api.links import passwords
from app.api.links.schemas import DEFAULT_DROP_BYTES, NewShare, ShareInfo, ShareList
from app.api.rest.access import ReadableSpace, WritableSpace, open_space
from app.fs import paths
from app.fs.tree import Tree
from app.http.context import OpenStore, root_url
from app.http.ids import parse_id
from app.links import records
from app.links.records import Share
from app.runtime.clock import as_moment
from app.runtime.errors import NotFoundError, PreconditionError

router = APIRouter(prefix="/api/v1", tags=["links"])


@router.post("/shares", status_code=201)
async def create_share(
    caller: SignedIn, space: WritableSpace, form: NewShare, request: Request
) -> ShareInfo:
    """Make a link to a file or folder, or a drop link through which strangers can upload."""
    note(path=form.path, detail=f"{form.kind} link{' with a password' if form.password else ''}")
    path = paths.parse(form.path.removesuffix("/"))
    terms = {
        "password_hash": form.password and await passwords.hash_new(form.password),
        "expires_at": form.expires_at and as_moment(form.expires_at),
        "max_downloads": form.max_downloads,
        "max_bytes": (form.max_bytes or DEFAULT_DROP_BYTES) if form.kind == "drop" else None,
    }

    def create(db: Connection) -> Share:
        tree = Tree(db, space.store.vault.ring, space.id)
        if form.item_id and (node := tree.find(path)) and node.id.hex() != form.item_id:
            raise PreconditionError("Another item has taken this path. Nothing was shared.")
        return records.create(tree, path, space.account_id, form.kind, **terms)

    share = await caller.change(space.store, create)
    note(link_id=share.id)
    return ShareInfo.of(share, path, root_url(request), share.secret(space.store.vault.ring))


@router.get("/shares")
async def list_shares(
    caller: SignedIn, space: ReadableSpace, request: Request, path: str | None = None
) -> ShareList:
    """The caller's links, or everyone's to the item at `path`, the latest first.

    A team's readers see only their own. A link would give them more than reading.
    """
    note(path=path)
    store, root = space.store, root_url(request)
    ring = store.vault.ring
    target = None if path is None else paths.parse(path.removesuffix("/"))

    def choose(db: Connection) -> list[Share]:
        if target is None:
            own = records.made_by(db, ring, space.account_id)
            is_named = bool(request.query_params.get("space"))
            return [each for each in own if each.space_id == space.id or not is_named]
        if (node := Tree(db, ring, space.id).find(target)) is None:
            raise NotFoundError("There is no file or folder at this path.")
        found = records.of_node(db, ring, node.id)
        return [
            each
            for each in found
            if space.role in ("write", "manage") or each.owner_id == space.account_id
        ]

    def describe(db: Connection, share: Share) -> ShareInfo:
        # Another member's address would still work after the caller had left the team.
        hidden = share.owner_id != space.account_id or (caller.read_only and share.kind == "drop")
        secret = None if hidden else share.secret(ring)
        return ShareInfo.of(share, share.path(db, ring), root, secret)

    def look(db: Connection) -> ShareList:
        return ShareList(items=[describe(db, share) for share in choose(db)])

    return await store.on_thread(store.catalogue.read_now, look)


@router.delete("/shares/{share_id}", status_code=204)
async def revoke_share(
    share_id: str,
    caller: SignedIn,
    store: OpenStore,
    space: Annotated[str | None, Query(description="If given, the link must be in it.")] = None,
) -> None:
    """End a link for good, with its unfinished uploads."""
    chosen = parse_id(share_id, "link")
    note(link_id=chosen)
    within = (await open_space(store, caller.account, space)).id if space else None
    await caller.change(
        store, lambda db: records.revoke(db, store.vault.ring, caller.account.id, chosen, within)
    )
    store.garbage_waiting.set()
