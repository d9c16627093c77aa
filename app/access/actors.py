"""Who acts on files, and the part of a space that they are given."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from app.access.rights import Right
from app.db.spaces import State
from app.runtime.errors import ForbiddenError, InvalidNameError
from app.vault.keyring import KeyRing


class Mount(NamedTuple):
    """A space, a root in it, and rights. Nothing above the root can be named or seen."""

    space_id: bytes
    root_id: bytes
    rights: Right
    history_start: int = 0
    """What was deleted or replaced up to this time is hidden. The folder was not yet shared."""

    @property
    def shows_quota(self) -> bool:
        return self.root_id == self.space_id and Right.READ in self.rights


class Allowance(Protocol):
    def check_room(self, size: int) -> None:
        """Raise unless this many more bytes may be stored."""


class Actor(ABC):
    """An account by some credential, or a link.

    The file system calls these methods inside its transactions, so that access which has just
    ended stops the very next step.
    """

    id: bytes
    """The owner of its unfinished uploads, and the author of its versions."""
    credential_id: bytes | None = None
    default_space_id: bytes
    home_id: bytes | None = None
    sees_checksums = True
    is_s3_key = False
    is_limited_to_a_space = True
    renames_on_clash = False
    """Whether a file sent to a name that is taken gets another name."""

    @abstractmethod
    def mount(self, db: Connection, ring: KeyRing, mount_id: bytes) -> Mount:
        """Give the actor's mount of that space or grant, or raise if it has no access to that."""

    def mount_ids(self, db: Connection, ring: KeyRing) -> list[bytes]:
        """The ids of the spaces and grants that the actor may mount, the default one first."""
        return [self.default_space_id]

    def may_leave(self, grantee_id: bytes) -> bool:
        """Whether it may give up a folder that is shared with that account or team."""
        return False

    def refusal(self, missing: Right, *, is_shared: bool) -> Exception:
        return ForbiddenError("That is not allowed here.")

    def allowance(self, db: Connection, ring: KeyRing, space: State) -> Allowance:
        return space

    def count_stored(self, db: Connection, ring: KeyRing, size: int, space: State) -> bool:
        """Count a file that is about to be added, and return whether that recorded a revocation."""
        return False

    def check_path(self, path: tuple[str, ...]) -> None:
        """Raise unless an actor that renames on a clash may send a file to this path."""
        if len(path) != 1:
            raise InvalidNameError('A drop link takes a name with no "/".')

    def has_made(self, db: Connection, folder_id: bytes) -> bool:
        """An actor that renames on a clash enters only those folders of its root that it made."""
        return False

    def note_dropped(  # noqa: B027
        self, db: Connection, ring: KeyRing, size: int, folder_id: bytes | None
    ) -> None:
        """Such an actor has added a file, under this folder of its own making if any."""
