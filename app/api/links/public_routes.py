"""What the holder of a link may do, with no account."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from app.api.links import admission
from app.api.links.admission import Admitted, Browsing, Downloading, Dropping, Unchecked, open_link
from app.api.links.counting import CountedReply
from app.api.links.schemas import Dropped, LinkInfo, Unlock, expiry_of
from app.api.mounts import file_path, folder_path
from app.api.preconditions import UNCONDITIONAL, refuse_tus_headers
from app.api.rest import thumbnails
from app.api.rest.archives import ZIP
from app.api.rest.listings import AskedOrder, page_of
from app.api.rest.schemas import Listing, PageSize
from app.api.tus import headers as tus
from app.api.tus.routes import tus_router
from app.fs.filesystem import FileSystem
from app.fs.item import Item
from app.fs.writing import Content
from app.http.archive import TOP_FOLDER_NAME, ZipReply
from app.http.body import StreamedBody
from app.http.download import FILE_RESPONSES, reply_for
from app.runtime.errors import InvalidRequestError, NotFoundError
from app.thumbnails import kinds

_LINK = "/api/v1/links/{secret}"
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CONTENT: dict[int | str, dict[str, Any]] = {
    200: {"content": FILE_RESPONSES[200]["content"] | ZIP["content"]},
    206: FILE_RESPONSES[206],
    304: {"description": "The file is unchanged."},
}
_LARGEST_UNPAID = 512
"""A larger thumbnail would stand in for the picture, and so defeat a limit on downloads."""

router = APIRouter(tags=["links"])


@router.get(_LINK)
async def describe_link(visit: Admitted, request: Request) -> LinkInfo:
    """What the link leads to. Asking costs no download."""
    share = visit.share
    info = LinkInfo(
        kind=share.kind,
        type=share.type,
        expires_at=expiry_of(share),
        downloads_left=share.downloads_left,
    )
    if share.kind == "drop":
        info.bytes_left = await visit.bytes_left()
    else:
        item = await (await open_link(request, visit)).stat(())
        if not item.is_folder:
            visit.require_shown(_there_since(item))
        info.name, info.size = item.name or TOP_FOLDER_NAME, None if item.is_folder else item.size
    return info


@router.post(_LINK + "/unlock", status_code=204)
async def unlock_link(visit: Unchecked, form: Unlock, request: Request, response: Response) -> None:
    """Trade the link's password for a cookie."""
    await admission.check_password(request, visit, form.password)
    if visit.share.password_hash is not None and visit.grant is None:
        admission.set_cookie(request, response, await visit.unlock())


@router.get(_LINK + "/folders/{path:text}")
async def list_linked_folder(
    visit: Browsing,
    request: Request,
    path: str,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> Listing:
    """A folder under the link's, whose own path is empty. Listing costs no download."""
    if visit.share.type != "folder":
        raise NotFoundError("This link is to a file.")
    fs, target = await open_link(request, visit), folder_path(request, path)
    page = await page_of(fs, target, cursor, limit, order)
    # This comes after the listing, so that a change in between is not missed.
    visit.require_shown(_there_since(await fs.stat(target)))
    return page


@router.get(_LINK + "/folders", include_in_schema=False)
async def list_linked_top_folder(
    visit: Browsing,
    request: Request,
    order: AskedOrder,
    cursor: str | None = None,
    limit: PageSize = 1000,
) -> Listing:
    return await list_linked_folder(visit, request, "", order, cursor, limit)


@router.get(_LINK + "/download", response_class=Response, responses=_CONTENT)
async def download_link(visit: Downloading, request: Request, inline: bool = False) -> Response:
    """The link's file, or its folder as a zip. Send the cookie back to be counted only once."""
    return await download_under_link(visit, request, "", inline)


@router.get(_LINK + "/download/{path:text}", response_class=Response, responses=_CONTENT)
async def download_under_link(
    visit: Downloading, request: Request, path: str, inline: bool = False
) -> Response:
    """A file under the link's folder, or a folder under it as a zip."""
    fs, target = await open_link(request, visit), folder_path(request, path)
    reply: Response
    item = await fs.stat(target)
    visit.require_shown(_there_since(item))
    if item.is_folder:
        item = (folder := await fs.open_folder(target)).item
        as_of = None if visit.share.max_downloads is None else item.revision
        reply = ZipReply(folder, item.name, as_of)
    else:
        item = (file := await fs.open(target)).item
        reply = await reply_for(request, file, inline=inline)
    return CountedReply(visit, reply, _there_since(item))


@router.get(_LINK + "/thumbnail", response_class=Response, responses=thumbnails.RESPONSES)
async def get_link_thumbnail(
    visit: Browsing, request: Request, size: thumbnails.Size = 256
) -> Response:
    """The thumbnail of the link's file. It costs no download."""
    return await get_thumbnail_under_link(visit, request, "", size)


@router.get(
    _LINK + "/thumbnail/{path:text}", response_class=Response, responses=thumbnails.RESPONSES
)
async def get_thumbnail_under_link(
    visit: Browsing, request: Request, path: str, size: thumbnails.Size = 256
) -> Response:
    """Under a limit on downloads, it has at most 512 pixels until the visit has spent one."""
    fs, target = await open_link(request, visit), folder_path(request, path)
    file = await fs.context.read(lambda tree: tree.file(target))
    visit.require_shown(_there_since(file))
    if visit.share.max_downloads is not None and not visit.has_paid_for(_there_since(file)):
        size = min(size, _LARGEST_UNPAID)
    return await thumbnails.reply_for(request, fs, file, kinds.size_within(size))


def _there_since(item: Item) -> int:
    """Moving the link's own item changes nothing that the link shows."""
    return item.written_at if item.is_root else item.changed_at


async def _open_drop(request: Request, visit: Dropping) -> FileSystem:
    if "upload-metadata" in request.headers:
        plan = tus.plan(request.headers, settings := visit.store.settings)
        if plan.device is not None or plan.cipher != settings.cipher:
            raise InvalidRequestError(
                "An upload through a drop link can't choose cipher or device."
            )
    return await open_link(request, visit)


@router.put(
    _LINK + "/files/{path:text}",
    dependencies=[UNCONDITIONAL],
    status_code=201,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}},
)
async def drop_file(
    fs: Annotated[FileSystem, Depends(_open_drop)], path: str, request: Request
) -> Dropped:
    """Upload through a drop link. The path is one name. Nothing is ever replaced."""
    refuse_tus_headers(request)
    target, body = file_path(request, path), StreamedBody(request)
    stored = await fs.write(target, Content(body, body.declared_size, body.digests))
    return Dropped(size=stored.item.size)


router.include_router(tus_router(_LINK + "/uploads", _open_drop))
