"""Other names for an item whose own name won't do."""

import itertools
import re
import secrets
from pathlib import PurePosixPath

from app.fs.item import Item
from app.fs.tree import Tree

_COUNTED_CLASHES = 100
"""Each is a query while others wait to write, so later numbers are drawn at random."""
_LONGEST_ON_DISKS = 255
_TRAPS_ON_WINDOWS = re.compile(
    r"""
    [\\:]       # A separator, a drive or an alternate stream.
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


def free_name(tree: Tree, folder: Item, name: str, most_bytes: int) -> str:
    """The name itself if the folder lacks it, or else the name with a number."""
    chosen, numbers = name, itertools.count(2)
    while tree.child(folder, chosen):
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
