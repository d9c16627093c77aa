"""What the holder of a link may do, with no account."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import Connection, func, select

from app.api.audit_trail import note
from app.api.links.admission import Admitted, AtTheDoor, Browsing, Downloading, Dropping, Visit
from app.api.links.counting import CountedReply
from app.api.links.schemas import Dropped, LinkInfo, Unlock, expiry_of
from app.api.rest.access import FilePath, FolderPath
from app.api.rest.archives import TOP_FOLDER_NAME, ZIP
from app.api.rest.listings import AskedOrder, page_of
from app.api.rest.preconditions import UNCONDITIONAL, refuse_tus_headers
from app.api.rest.schemas import Listing, PageSize
from app.api.tus import headers as tus
from app.api.tus.routes import tus_router
from app.content import ciphers
from app.db.schema import nodes, versions
from app.fs.paths import TreePath
from app.fs.sender import Sender
from app.fs.tree import NODES, Node, Tree
from app.fs.writing import Upload
from app.http.archive import ZipReply
from app.http.body import StreamedBody
from app.http.context import store_of
from app.http.download import reply_for
from app.links import drops, records, visits
from app.runtime.clock import now
from app.runtime.errors import InvalidRequestError, NotFoundError

_LINK = "/api/v1/links/{secret}"
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CONTENT: dict[int | str, dict[str, Any]] = {
    200: {"content": ZIP["content"] | {"*/*": _BINARY}},
    206: {"content": {"*/*": _BINARY}},
    304: {"description": "The file is unchanged."},
}

router = APIRouter(tags=["links"])


@router.get(_LINK)
async def describe_link(visit: Admitted) -> LinkInfo:
    """What the link leads to. Asking costs no download."""
    share = visit.share
    info = LinkInfo(
        kind=share.kind,
        type=share.type,
        expires_at=expiry_of(share),
        downloads_left=share.downloads_left,
    )
    if share.kind == "drop":
        info.bytes_left = await visit.store.catalogue.read(lambda db: drops.bytes_left(db, share))
    else:
        info.name, node = await _find(visit, ())
        info.size = node.version.size if node.version else None
    return info


@router.post(_LINK + "/unlock", status_code=204)
async def unlock_link(visit: AtTheDoor, form: Unlock, response: Response) -> None:
    """Trade the link's password for a cookie."""
    await visit.check_password(form.password)
    if visit.share.password_hash is not None and visit.grant is None:
        grant = await visit.store.catalogue.write(
            lambda db: visits.issue(db, visit.store.vault.ring, visit.share.id)
        )
        visit.set_cookie(response, grant)


@router.get(_LINK + "/folders/{path:text}")
async def list_linked_folder(
    visit: Browsing,
    target: FolderPath,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> Listing:
    """A folder under the link's, whose own path is empty. Listing costs no download."""
    if visit.share.type != "folder":
        raise NotFoundError("This link is to a file.")
    return await page_of(visit.store, visit.share.node_id, target, cursor, limit, order)


@router.get(_LINK + "/folders", include_in_schema=False)
async def list_linked_top_folder(
    visit: Browsing, order: AskedOrder, cursor: str | None = None, limit: PageSize = 1000
) -> Listing:
    return await list_linked_folder(visit, (), order, cursor, limit)


@router.get(_LINK + "/download", response_class=Response, responses=_CONTENT)
async def download_link(visit: Downloading, inline: bool = False) -> Response:
    """The link's file, or its folder as a zip. Send the cookie back to be counted only once."""
    return await download_under_link(visit, (), inline)


@router.get(_LINK + "/download/{path:text}", response_class=Response, responses=_CONTENT)
async def download_under_link(
    visit: Downloading, target: FolderPath, inline: bool = False
) -> Response:
    """A file under the link's folder, or a folder under it as a zip."""
    name, node = await _find(visit, target)
    if node.version is None:
        return await _zip(visit, name, node, moved_at=node.moved_at if target else 0)
    reply = await reply_for(visit.request, visit.store, node.version, name, inline=inline)
    return CountedReply(
        visit, reply, node.version.at_path_since if target else node.version.created_at
    )


async def _zip(visit: Visit, name: str, folder: Node, moved_at: int) -> Response:
    store, share = visit.store, visit.share

    def guard(db: Connection) -> None:
        records.live(db, store.vault.ring, share.id)
        if Tree(db, store.vault.ring, share.node_id).path_of(folder.id) is None:
            raise NotFoundError("The folder has been moved out of the link's.")

    newest = await store.on_thread(store.catalogue.read_now, partial(_newest_under, folder.id))
    as_of = None if share.max_downloads is None else max(newest, now())
    reply = ZipReply(store, share.space_id, folder.id, name, guard, as_of=as_of)
    return CountedReply(visit, reply, max(newest, moved_at))


def _newest_under(folder_id: bytes, db: Connection) -> int:
    """When the last of all that a folder holds was uploaded, moved or restored."""
    columns = nodes.c["id", "version_id", "moved_at"]
    top = select(*columns).where(nodes.c.parent_id == folder_id).cte(recursive=True)
    below = top.union(select(*columns).where(nodes.c.parent_id == top.c.id))
    query = select(func.max(below.c.moved_at), func.max(versions.c.created_at)).outerjoin_from(
        below, versions, versions.c.id == below.c.version_id
    )
    return max(moment or 0 for moment in db.execute(query).one())


async def _find(visit: Visit, path: TreePath) -> tuple[str, Node]:
    """Look-ups start at the link's node, so that no rename can lead them outside it."""
    top = visit.share.node_id

    def look(tree: Tree) -> Node | None:
        if path:
            return tree.find(path)
        row = tree.db.execute(NODES.where(nodes.c.id == top)).first()
        return None if row is None else Node.from_row(row)

    if (node := await visit.store.read(top, look)) is None:
        raise NotFoundError("There is no file or folder at this path.")
    return (TOP_FOLDER_NAME, *visit.path, *path)[-1], node


async def _stranger(visit: Dropping) -> Sender:
    settings, share = visit.store.settings, visit.share
    if "upload-metadata" in visit.request.headers:
        plan = tus.plan(visit.request.headers, settings)
        if plan.device is not None or plan.cipher != settings.cipher:
            raise InvalidRequestError(
                "An upload through a drop link can't choose cipher or device."
            )
    return drops.Stranger(share.id, share.space_id, settings.max_name_size)


@router.put(
    _LINK + "/files/{path:text}",
    dependencies=[UNCONDITIONAL],
    status_code=201,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}},
)
async def drop_file(
    sender: Annotated[Sender, Depends(_stranger)], target: FilePath, request: Request
) -> Dropped:
    """Upload through a drop link. The path is one name. Nothing is ever replaced."""
    refuse_tus_headers(request.headers)
    store, body = store_of(request), StreamedBody(request)
    async with Upload(store, sender) as upload:
        suite = ciphers.choose(store.settings, None)
        await upload.add(target, body, suite, declared_size=body.declared_size)
        [published] = await upload.publish()
    note(path=published.path[-1])
    return Dropped(size=published.version.size)


router.include_router(tus_router(_LINK + "/uploads", _stranger))
