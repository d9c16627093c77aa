"""What a caller wants to find at a path before anything there is changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.fs.item import Item
from app.runtime.clock import SECOND, now
from app.runtime.errors import AlreadyExistsError, ConflictError, NotFoundError, PreconditionError


@dataclass(frozen=True, slots=True)
class Precondition:
    """ETags come without their quotes, and `*` stands for any."""

    item_id: bytes | None = None
    if_match: tuple[str, ...] | None = None
    if_none_match: tuple[str, ...] | None = None
    unmodified_since: int | None = None
    """In whole seconds. It counts only without `if_match`, as in RFC 9110."""
    overwrite: bool = True
    needs_folder: bool = False
    """Whether the folder that a new item goes into must be there already."""

    def check(self, item: Item | None) -> None:
        if self is NONE:
            return
        check_id("item_id", self.item_id, item)
        self.check_unchanged(item)
        if item is not None and self.excludes(item):
            kind = "folder" if item.is_folder else "file"
            raise PreconditionError(f"If-None-Match failed: the {kind} is already there.")
        if item is not None and not self.overwrite:
            raise AlreadyExistsError("A file is already at that path.")

    def require(self, item: Item | None) -> Item:
        """For a change to an existing item. Unless it was named by id, a missing one is a 404."""
        if item is None:
            check_id("item_id", self.item_id, None)
            raise NotFoundError("There is no file or folder at this path.")
        self.check(item)
        return item

    def check_unchanged(self, item: Item | None) -> None:
        if self.if_match is not None:
            if item is None or {"*", item.etag}.isdisjoint(self.if_match):
                raise PreconditionError("If-Match failed: the item has changed, or is not there.")
        elif self.unmodified_since is not None and item is not None:
            # While the time of day is behind a space's clock, many changes share one second.
            is_vague = item.changed_at > now() + SECOND
            if item.changed_at // SECOND + is_vague > self.unmodified_since:
                raise PreconditionError("If-Unmodified-Since failed: the item has changed.")

    def excludes(self, item: Item) -> bool:
        return not {"*", item.etag}.isdisjoint(self.if_none_match or ())


NONE = Precondition()


def require_folder_of(missing: Sequence[str]) -> None:
    """`missing` is what doesn't exist of the path to a new item's folder."""
    if missing:
        raise ConflictError("The folder that this would go into is not there. Make it first.")


def check_id(field: str, wanted: bytes | None, item: Item | None) -> None:
    if wanted is not None and wanted != (item and item.id):
        raise PreconditionError(f"{field} failed: another item is at the path, or none.")
