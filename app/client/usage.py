"""`du` and `spaces`."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.filesize import decimal

from app.client import console, names, spaces
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Usage


class _Total(NamedTuple):
    path: str
    size: int
    files: int


def show_sizes(remote: Remote, text: str, *, depth: int, human: bool, as_json: bool) -> None:
    top = names.parse(text)
    if (item := remote.item(top)) is None and top:
        raise ClientError("not_found", f"{text}: There is no such file or folder.")
    if item is not None and (item.type == "file" or not depth):
        totals = [_Total(names.as_text(top), item.size, 1 if item.files is None else item.files)]
    else:
        totals = list(_totals(remote, top, depth))
    if as_json:
        console.show_json([total._asdict() for total in totals])
        return
    for total in totals:
        console.show(f"{_size(total.size, human):>15}  {total.files:>9}  {total.path or '/'}")


def show_quota(remote: Remote, *, human: bool, as_json: bool) -> None:
    usage = remote.parse(Usage, remote.repeatable("GET", "usage"))
    if as_json:
        console.show_json(usage.model_dump(mode="json"))
        return
    for part in ("files", "versions", "trash", "uploads", "used", "quota"):
        size = getattr(usage, part)
        console.show(f"{'-' if size is None else _size(size, human):>15}  {part}")


def list_spaces(remote: Remote, *, as_json: bool) -> None:
    if as_json:
        console.show_json([space.model_dump(mode="json") for space in remote.spaces])
        return
    for space in remote.spaces:
        name = "" if space.name is None else spaces.label(space)
        console.show(f"{space.id}  {space.kind:<6}  {space.rights:<5}  {name}".rstrip())


def _totals(remote: Remote, folder: RemotePath, depth: int) -> Iterator[_Total]:
    """Those of the subfolders, and then the folder's own. Each listing has its subfolders'."""
    size = files = 0
    for item in remote.children(folder):
        count = 1 if item.files is None else item.files
        size, files = size + item.size, files + count
        if item.type == "folder" and depth > 1:
            yield from _totals(remote, (*folder, names.checked(item.name)), depth - 1)
        elif item.type == "folder" and depth == 1:
            yield _Total(names.as_text((*folder, item.name)), item.size, count)
    yield _Total(names.as_text(folder), size, files)


def _size(size: int, human: bool) -> str:
    return decimal(size) if human else str(size)
