"""Which tree a request may use, and which path in it the URL names."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from app.accounts.auth import SignedIn
from app.errors import InvalidNameError, NotFoundError
from app.http.context import store_of
from app.storage import paths
from app.storage.paths import TreePath
from app.storage.store import Store
from app.storage.writing import Upload


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break: `a%0A` would be taken for `a`."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())


@dataclass(frozen=True, slots=True)
class Space:
    store: Store
    id: bytes
    account_id: bytes

    def upload(self) -> Upload:
        return Upload(self.store, self.id, self.account_id)


async def _space(
    request: Request,
    caller: SignedIn,
    space: Annotated[str | None, Query(description="A team's. The default is the home.")] = None,
) -> Space:
    if space is not None:
        raise NotFoundError("There is no such space.")
    return Space(store_of(request), caller.account.home_id, caller.account.id)


CallersSpace = Annotated[Space, Depends(_space)]


async def _file_path(request: Request, path: str) -> TreePath:
    return _checked(request, path)


async def _folder_path(request: Request, path: str) -> TreePath:
    """A folder's path may end in a slash, and the top folder's is empty."""
    return _checked(request, path.removesuffix("/")) if path else ()


FilePath = Annotated[TreePath, Depends(_file_path)]
FolderPath = Annotated[TreePath, Depends(_folder_path)]


def _checked(request: Request, path: str) -> TreePath:
    """Check the URL as it was sent, since decoding hides `%2F` and bytes that aren't UTF-8."""
    raw: bytes = request.scope["raw_path"]
    try:
        unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise InvalidNameError("A name must be UTF-8 text, percent-encoded.") from None
    if b"%2f" in raw.lower():
        raise InvalidNameError('A name can\'t hold "/". Leave the slashes between names unencoded.')
    return paths.from_names(path.split("/"))
