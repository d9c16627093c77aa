"""The file system that a request acts on, and the path in it that the URL names."""

from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from app.access.actors import Actor
from app.api.audit_trail import note
from app.api.auth import Authenticated
from app.fs import paths
from app.fs.filesystem import FileSystem
from app.fs.mounting import FileSystems
from app.fs.paths import TreePath
from app.http import rechecks
from app.runtime.errors import InvalidNameError, InvalidRequestError


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break: `a%0A` would be taken for `a`."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())

SpaceName = Annotated[
    str | None,
    Query(description="A team's name or id. The default is the home, or the token's own space."),
]


def file_systems(request: Request) -> FileSystems:
    found: FileSystems = request.scope["app"].state["file_systems"]
    return found


def refuse_empty_space(request: Request) -> None:
    """For what can't be undone. An unset shell variable makes `?space=`, which means the home."""
    if request.query_params.get("space") == "":
        raise InvalidRequestError("The space is empty. Name a team, or leave it out for the home.")


async def open_space(request: Request, actor: Actor, name: str | None) -> FileSystem:
    if name is not None:
        note(space=name or None)
    return watched(request, await file_systems(request).open(actor, name or None))


def watched(request: Request, fs: FileSystem) -> FileSystem:
    """Name its space in the audit log, and have a long transfer stop when access to it ends."""
    context = fs.context
    if context.space_id != context.actor.home_id:
        note(space=context.space_id.hex(), space_name=context.space_name)
    else:
        note(space=None)
    rechecks.add(request, fs.confirm)
    return fs


async def _files(request: Request, caller: Authenticated, space: SpaceName = None) -> FileSystem:
    return await open_space(request, caller.actor, space)


Files = Annotated[FileSystem, Depends(_files)]


def file_path(request: Request, path: str) -> TreePath:
    """Check the URL as it was sent, since decoding hides bytes that aren't UTF-8."""
    if not path.isascii():
        try:
            unquote_to_bytes(request.scope["raw_path"]).decode()
        except UnicodeDecodeError:
            raise InvalidNameError("A name must be UTF-8 text, percent-encoded.") from None
    return paths.from_names(path.split("/"))


def folder_path(request: Request, path: str) -> TreePath:
    """A folder's path may end in a slash, and the top folder's is empty."""
    return file_path(request, path.removesuffix("/")) if path else ()
