"""Other names for an item whose own name won't do."""

import itertools
import re
import secrets
from collections.abc import Callable
from pathlib import PurePosixPath

from app.access.actors import Actor
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree

_COUNTED_CLASHES = 100
"""Each is a query while others wait to write, so later numbers are drawn at random."""
_LONGEST_ON_DISKS = 255
_TRAPS_ON_WINDOWS = re.compile(
    r"""
    [\\:]       # A separator, a drive or an alternate stream.
    | [<>"|?*]  # No name may hold these.
    | [. ]\Z    # Windows drops these, which makes ".." of ".. ".
    | \A(?=(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³])\ *(\.|\Z)).   # A device.
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def tagged(name: str, tag: str, most_bytes: int) -> str:
    """Put the tag ahead of the extension, and cut what is ahead of the tag to fit."""
    extension = PurePosixPath(name).suffix
    if name.removesuffix(extension).endswith(".tar"):
        extension = f".tar{extension}"
    if len((tag + extension).encode()) >= most_bytes:
        extension = ""
    room = max(most_bytes - len((tag + extension).encode()), 0)
    stem = name.removesuffix(extension).encode()[:room].decode(errors="ignore")
    return stem + tag + extension


def free_path(tree: Tree, start: Item, path: TreePath, most_bytes: int, actor: Actor) -> TreePath:
    """A path like this one that meets no file, and no top folder that the actor didn't make."""

    def may_enter(item: Item) -> bool:
        return item.is_folder and (start.id != tree.root.id or actor.has_made(tree.db, item.id))

    if len(path) == 1:
        return (free_name(tree, start, path[0], most_bytes),)
    name = free_name(tree, start, path[0], most_bytes, may_enter)
    if (folder := tree.child(start, name)) is None:
        return (name, *path[1:])
    return (name, *free_path(tree, folder, path[1:], most_bytes, actor))


def free_name(
    tree: Tree,
    folder: Item,
    name: str,
    most_bytes: int,
    will_do: Callable[[Item], bool] = lambda _: False,
) -> str:
    """The name if the folder lacks it or its item will do, or else the name with a number."""
    chosen, numbers = name, itertools.count(2)
    while (item := tree.child(folder, chosen)) and not will_do(item):
        number = next(numbers)
        number += secrets.randbelow(10**9) if number > _COUNTED_CLASHES else 0
        chosen = tagged(name, f" ({number})", most_bytes)
    return chosen


def harmless_on_windows(tree: Tree, item: Item) -> str:
    """The name as it is, or else percent-encoded, so that no two in a folder become the same."""
    if not _TRAPS_ON_WINDOWS.search(item.name):
        return item.name
    name = _TRAPS_ON_WINDOWS.sub(lambda trap: f"%{ord(trap[0]):02X}", item.name.replace("%", "%25"))
    if len(name.encode()) > _LONGEST_ON_DISKS or tree.child(item.parent or tree.root, name):
        return tagged(name, f"~{item.id.hex()}", _LONGEST_ON_DISKS)
    return name
