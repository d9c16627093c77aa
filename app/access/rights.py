"""What an actor may do in a mount, and what each role and each kind of token allows."""

from enum import Flag, auto
from typing import Literal, NamedTuple


class Right(Flag):
    READ = auto()
    READ_HISTORY = auto()
    """See what was there before: old versions, the trash, the changes, and the room they take."""
    ADD = auto()
    """Make files and folders where there are none."""
    WRITE = auto()
    """Replace, move, delete to the trash, and restore."""
    SHARE = auto()
    """Make links, and share with colleagues."""
    MOVE_OUT = auto()
    """Move items to another space. There the mover could delete them for good."""
    PURGE = auto()
    """Delete for good."""


Role = Literal["read", "write", "manage"]
TokenRights = Literal["read", "add", "write", "full"]

_VIEW = Right.READ | Right.READ_HISTORY
_EDIT = _VIEW | Right.ADD | Right.WRITE
ALL = _EDIT | Right.SHARE | Right.MOVE_OUT | Right.PURGE
OF_ROLE: dict[Role, Right] = {"read": _VIEW, "write": _EDIT | Right.SHARE, "manage": ALL}
OF_GRANT: dict[Role, Right] = {"read": _VIEW, "write": _EDIT}
OF_TOKEN: dict[TokenRights, Right] = {
    "read": _VIEW,
    "add": Right.ADD,
    "write": _EDIT | Right.SHARE | Right.MOVE_OUT,
    "full": ALL,
}


def may_write(role: Role | None) -> bool:
    return role in ("write", "manage")


class Scope(NamedTuple):
    """The limits of a token. A session has none."""

    rights: TokenRights = "full"
    space_id: bytes | None = None
    """A space's id, or a grant's."""
    folder_id: bytes | None = None
    """Set whenever `space_id` is. A space's top folder has the space's id."""


UNLIMITED = Scope()
