"""Other names for an item whose own name won't do."""

import re
from pathlib import PurePosixPath

from app.fs.tree import Node, Tree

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


def harmless_on_windows(tree: Tree, node: Node, name: str) -> str:
    """The name as it is, or else percent-encoded, so that no two in a folder become the same."""
    if not _TRAPS_ON_WINDOWS.search(name):
        return name
    name = _TRAPS_ON_WINDOWS.sub(lambda trap: f"%{ord(trap[0]):02X}", name.replace("%", "%25"))
    siblings = Tree(tree.db, tree.ring, node.parent_id or tree.space_id)
    if len(name.encode()) > _LONGEST_ON_DISKS or siblings.find((name,)):
        return tagged(name, f"~{node.id.hex()}", _LONGEST_ON_DISKS)
    return name
