"""Which tree a request may use, and which path in it the URL names."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Query, Request
from sqlalchemy import Connection
from starlette.convertors import PathConvertor, register_url_convertor

from app.access import members
from app.access.rights import Role
from app.accounts.records import Account
from app.api.audit_trail import note
from app.api.auth import SignedIn
from app.fs import paths
from app.fs.paths import TreePath
from app.fs.sender import Sender
from app.fs.writing import Upload
from app.http import rechecks
from app.http.context import store_of
from app.runtime.errors import ForbiddenError, InvalidNameError, InvalidRequestError, NotFoundError
from app.store.store import Store


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break: `a%0A` would be taken for `a`."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())


@dataclass(frozen=True, slots=True)
class Space:
    store: Store
    id: bytes
    account_id: bytes
    role: Role = "write"

    @property
    def sender(self) -> Sender:
        return Sender(self.account_id, self.id)

    def upload(self) -> Upload:
        return Upload(self.store, self.sender)


async def open_space(store: Store, account: Account, name: str | None) -> Space:
    """The account's home, or the team with this name or id."""
    if not name:
        return Space(store, account.home_id, account.id)

    def look(db: Connection) -> Space:
        ring = store.vault.ring
        space_id = members.space_named(db, ring, name)
        if space_id is None or (role := members.role(db, ring, account.id, space_id)) is None:
            raise NotFoundError("There is no such space.")
        return Space(store, space_id, account.id, role)

    return await store.catalogue.read(look)


def require_writing(space: Space) -> Space:
    if space.role not in ("write", "manage"):
        raise ForbiddenError("You may only read this team's folder.")
    return space


SpaceName = Annotated[
    str | None, Query(description="A team's name or id. The default is the home.")
]


async def open_as_asked(store: Store, account: Account, name: str | None) -> Space:
    """`open_space`, for the space that the audit log names."""
    note(space=name or None)
    space = await open_space(store, account, name)
    note(space=None if space.id == account.home_id else space.id.hex())
    return space


async def _readable(request: Request, caller: SignedIn, space: SpaceName = None) -> Space:
    opened = await open_as_asked(store := store_of(request), caller.account, space)
    if space:
        rechecks.add(request, partial(open_space, store, caller.account, opened.id.hex()))
    return opened


async def _writable(request: Request, caller: SignedIn, space: SpaceName = None) -> Space:
    if space == "" and request.method == "DELETE":  # As an unset shell variable makes it.
        raise InvalidRequestError("space is empty. Name a team, or leave it out for the home.")
    return require_writing(await _readable(request, caller, space))


ReadableSpace = Annotated[Space, Depends(_readable)]
WritableSpace = Annotated[Space, Depends(_writable)]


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
