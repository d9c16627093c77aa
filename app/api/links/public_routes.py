"""What the holder of a link may do, with no account. Uploading is in `drop_routes`."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app.api.links import admission, drop_routes
from app.api.links.admission import Admitted, Browsing, Downloading, Unchecked, open_link
from app.api.links.counting import CountedReply
from app.api.links.schemas import LinkInfo, Unlock, expiry_of
from app.api.mounts import folder_path
from app.api.rest import thumbnails
from app.api.rest.archives import ZIP, Chosen
from app.api.rest.listings import AskedOrder, page_of
from app.api.rest.schemas import FolderListing, PageSize
from app.fs import paths
from app.fs.item import Item
from app.http.archive import TOP_FOLDER_NAME, ZipReply
from app.http.download import FILE_RESPONSES, reply_for
from app.runtime.errors import NotFoundError
from app.thumbnails import kinds

_LINK = "/api/v1/links/{secret}"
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
) -> FolderListing:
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
) -> FolderListing:
    return await list_linked_folder(visit, request, "", order, cursor, limit)


@router.get(_LINK + "/download", response_class=Response, responses=_CONTENT)
async def download_link(
    visit: Downloading, request: Request, inline: bool = False, chosen: Chosen = None
) -> Response:
    """The link's file, or its folder as a zip. Send the cookie back to be counted only once."""
    return await download_under_link(visit, request, "", inline, chosen)


@router.get(_LINK + "/download/{path:text}", response_class=Response, responses=_CONTENT)
async def download_under_link(
    visit: Downloading, request: Request, path: str, inline: bool = False, chosen: Chosen = None
) -> Response:
    """A file under the link's folder, or a folder under it as a zip."""
    fs, target = await open_link(request, visit), folder_path(request, path)
    item = await fs.stat(target)
    visit.require_shown(_there_since(item))
    if not item.is_folder:
        file = await fs.open(target)
        reply = await reply_for(request, file, inline=inline)
        return CountedReply(visit, reply, _there_since(file.item))
    item = (folder := await fs.open_folder(target, set(paths.from_names(chosen or ())))).item
    as_of = None if visit.share.max_downloads is None else item.revision
    return CountedReply(visit, ZipReply(folder, item.name, as_of), _there_since(item))


@router.get(_LINK + "/as/{name}", response_class=Response, responses=_CONTENT)
async def download_link_as(
    visit: Downloading, request: Request, name: str, inline: bool = False
) -> Response:
    """As `download`. The name is only for programs that name a file after its address."""
    return await download_under_link(visit, request, "", inline)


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


router.include_router(drop_routes.router)
