"""What a request wants to find at a path before it changes anything there."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request
from starlette.datastructures import Headers

from app.api.rest.schemas import ID_PATTERN
from app.fs.paths import TreePath
from app.fs.tree import Node, Tree, Version
from app.http import conditions
from app.runtime.errors import InvalidRequestError, PreconditionError

_CONDITIONS = ("if-match", "if-none-match", "if-unmodified-since")


@dataclass(frozen=True, slots=True)
class Precondition:
    """The conditional headers, and the id of the item that the caller takes the path to name."""

    headers: Headers
    item_id: str | None = None

    def __post_init__(self) -> None:
        if any(name.startswith((b"if", b"upload-")) for name, _ in self.headers.raw):
            refuse_tus_headers(self.headers)
            _refuse_unreadable(self.headers)

    def check_file(self, current: Version | None) -> None:
        """A `versions.Condition`."""
        _check_id("item_id", self.item_id, current.file_id if current else None)
        conditions.check_change(self.headers, current)

    def check(self, tree: Tree, path: TreePath) -> None:
        """For a file or a folder. Without an id, a missing item is left to the route's 404."""
        node = check_id(tree, path, "item_id", self.item_id)
        if node is not None and node.version is not None:
            conditions.check_change(self.headers, node.version)
        elif node is not None:
            self._check_folder()

    def _check_folder(self) -> None:
        if "*" in map(str.strip, self.headers.getlist("if-none-match")):
            raise PreconditionError("If-None-Match failed: the folder is already there.")
        dated = "if-unmodified-since" in self.headers and "if-match" not in self.headers
        if dated or self.headers.get("if-match", "*").strip() != "*":
            raise PreconditionError("The condition failed: a folder has no ETag or Last-Modified.")


def check_id(tree: Tree, path: TreePath, field: str, wanted: str | None) -> Node | None:
    """Give what is at the path, unless an id is wanted and that has another."""
    node = tree.find(path)
    _check_id(field, wanted, node.id if node else None)
    return node


def _check_id(field: str, wanted: str | None, found: bytes | None) -> None:
    if wanted is not None and bytes.fromhex(wanted) != found:
        raise PreconditionError(f"{field} failed: another item is at the path, or none.")


def refuse_tus_headers(headers: Headers) -> None:
    """Else a piece that was meant for a resumable upload would become the whole file."""
    if any(name.startswith(b"upload-") for name, _ in headers.raw):
        raise InvalidRequestError("Headers that begin with Upload- are for /uploads alone.")


def _refuse_unreadable(headers: Headers) -> None:
    """RFC 9110 lets these pass, but then the change would be made without its safeguard."""
    if "if" in headers:
        raise InvalidRequestError("WebDAV's If header is not supported. Send If-Match.")
    if any(conditions.seconds(date) is None for date in headers.getlist("if-unmodified-since")):
        raise InvalidRequestError("Write If-Unmodified-Since as Sun, 06 Nov 1994 08:49:37 GMT.")


ItemId = Annotated[
    str | None,
    Query(pattern=ID_PATTERN, description="412 unless the path names the item with this id."),
]


async def _asked(request: Request, item_id: ItemId = None) -> Precondition:
    return Precondition(request.headers, item_id)


async def _unconditional(request: Request) -> None:
    if request.method not in ("GET", "HEAD") and any(
        name in request.headers for name in (*_CONDITIONS, "if")
    ):
        raise InvalidRequestError("This route has no ETag or date to compare. Drop the If- header.")


AskedPrecondition = Annotated[Precondition, Depends(_asked)]
UNCONDITIONAL = Depends(_unconditional)
"""For the routes whose changes can't be made to depend on a header."""
