"""Where things were at a moment, and what they held, as the change log tells it.

A row of the log spells out the whole path of each item that it touches. So the first row after the
moment that mentions an item, or anything under it, tells where the item was until then. What no row
mentions is still in the same folder, under the same name.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from app.fs import change_log
from app.fs.change_log import Entry, Opened, Place
from app.fs.item import Item
from app.fs.paths import TreePath
from app.fs.tree import Tree
from app.runtime.errors import TooLargeError

MOST_ITEMS = 250_000
"""Each takes about a kilobyte while the rewind runs."""


@dataclass(slots=True)
class Then:
    parent_id: bytes | None
    name: str = field(repr=False)
    existed: bool = True
    came_from_another_space: bool = False
    has_been_away: bool = False
    """Whether a folder has gone to another space, whose log has what happened to it there."""
    was_merged: bool = False
    """Whether a folder was given up for another, which took all that it held."""
    content: tuple[str, int] | None = None
    """A file's ETag and time, if they may have changed since."""


def folders(tree: Tree, moment: int) -> dict[bytes, Then]:
    """Each folder of the space under which anything has changed since."""
    found: dict[bytes, Then] = {}
    for places, entries, _, is_rewind, _ in _rows(tree, moment):
        seen: set[int] = set()
        for entry in entries:
            own = _first(entry)
            if entry.etag is None:
                then = found.setdefault(_id(places[own]), _then(places, entry))
                then.has_been_away |= _leaves_the_space(entry)
            for index in (own, entry.place):
                while (above := places[index].parent) is not None and above not in seen:
                    seen.add(index := above)
                    found.setdefault(_id(places[index]), _at(places, index))
            if entry.kind == "created" and entry.source is not None and not is_rewind:
                found[_id(places[places[entry.source].parent or 0])].was_merged = True
        _require_room(len(found))
    return found


def files(tree: Tree, moment: int, is_affected: Callable[[bytes], bool]) -> dict[bytes, Then]:
    """Each file that has changed in those folders. One from elsewhere is as it was when it came."""
    found: dict[bytes, Then] = {}
    for places, entries, *_ in _rows(tree, moment):
        for entry in entries:
            if entry.etag is None:
                continue
            if (then := found.get(file_id := _id(places[entry.place]))) is None:
                parents = {places[each].parent or 0 for each in (entry.place, _first(entry))}
                if not any(is_affected(_id(places[each])) for each in parents):
                    continue
                then = found[file_id] = _then(places, entry)
            as_it_left = (entry.etag, entry.modified_at) if _leaves_the_space(entry) else None
            then.content = then.content or entry.before or as_it_left
        _require_room(len(found))
    return found


def folder_at(tree: Tree, known: dict[bytes, Then], path: TreePath) -> bytes | None:
    """The id of the folder that had this path then. `known` is what `folders` gave."""
    logged = {(then.parent_id, then.name): each for each, then in known.items() if then.existed}
    at = tree.root.id
    for name in path:
        if (found := logged.get((at, name))) is None:
            child = tree.child(Item(at, "", None), name)
            if child is None or not child.is_folder or child.id in known:
                return None
            found = child.id
        at = found
    return at


def _rows(tree: Tree, moment: int) -> Iterator[Opened]:
    return (change_log.open_row(tree.ring, row) for row in change_log.rows_after(tree, moment))


def _leaves_the_space(entry: Entry) -> bool:
    return entry.kind == "deleted" and entry.other_space is not None


def _first(entry: Entry) -> int:
    return entry.place if entry.source is None else entry.source


def _then(places: list[Place], entry: Entry) -> Then:
    then = _at(places, _first(entry))
    if entry.kind == "created" and entry.source is None:
        then.existed, then.came_from_another_space = False, entry.other_space is not None
    return then


def _at(places: list[Place], index: int) -> Then:
    parent, _, name = places[index]
    return Then(None if parent is None else _id(places[parent]), name)


def _id(place: Place) -> bytes:
    return bytes.fromhex(place.id)


def _require_room(count: int) -> None:
    if count > MOST_ITEMS:
        raise TooLargeError(
            f"Over {MOST_ITEMS:,} items have changed since then. Rewind its folders one at a time."
        )
