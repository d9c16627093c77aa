"""Follows an item from path to path, through the log's moves, deletions and restorations.

A *stay* is the time that one item spent at one path. It lies between two events that brought
something to that path or took something from it, whether they name the path or a folder above it.
Paths are followed rather than ids, because a folder's event has no ids of what the folder holds,
and the first release recorded none at all.
"""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from app.audit.events import Event
from app.audit.path_pattern import folders_above, normalized
from app.audit.scan import END, START, Position
from app.audit.spaces import Spaces

_DELETIONS = ("file.delete", "folder.delete")
ACTIONS = frozenset({*_DELETIONS, "item.move", "trash.restore", "trash.purge", "trash.empty"})


class Place(NamedTuple):
    space: str
    path: str


class Move(NamedTuple):
    """An event with one of `ACTIONS`. In the trash, an item's place is where it was deleted."""

    at: Position
    action: str
    source: Place
    target: Place | None
    item_id: str | None
    request_id: str | None


class Stay(NamedTuple):
    place: Place
    opened_by: Move | None
    closed_by: Move | None

    @property
    def span(self) -> tuple[Position, Position]:
        opened, closed = self.opened_by, self.closed_by
        return opened.at if opened else START, closed.at if closed else END


class Neighbour(NamedTuple):
    """The same item's next or previous stay, if any, and the events that lie between the two."""

    stay: Stay | None
    moves: list[Move]


class Moves:
    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        # Each list has the latest first.
        self._in_tree = defaultdict[Place, list[Move]](list)
        self._into_trash = defaultdict[Place | str, list[Move]](list)
        self._out_of_trash = defaultdict[Place | str, list[Move]](list)
        self._emptyings = defaultdict[str, list[Move]](list)
        self.count = 0

    def add(self, at: Position, event: Event) -> None:
        """Take an event that is earlier than all that were added so far."""
        source = Place(self._spaces.source_key(event), normalized(event.path or ""))
        target = Place(self._spaces.key(event), normalized(event.to)) if event.to else None
        move = Move(at, event.action, source, target, event.item_id, event.request_id)
        self.count += 1
        if move.action == "trash.empty":
            self._emptyings[source.space].append(move)
        elif move.action.startswith("trash."):
            for key in _trash_keys(source, move.item_id):
                self._out_of_trash[key].append(move)
        elif source == target:
            return
        else:
            self._in_tree[source].append(move)
            # A move sends what it replaces to the trash.
            for key in _trash_keys(target or source, None if target else move.item_id):
                self._into_trash[key].append(move)
        if target:
            self._in_tree[target].append(move)

    def stay(self, place: Place, at: Position) -> Stay:
        """The one that was under way just before `at`."""
        paths = place.path, *folders_above(place.path)
        lists = filter(None, (self._in_tree.get(Place(place.space, path)) for path in paths))
        around = [_around(moves, at) for moves in lists]
        opened_by = max((earlier for earlier, _ in around if earlier), default=None)
        return Stay(place, opened_by, min((later for _, later in around if later), default=None))

    def after(self, stay: Stay) -> Neighbour:
        place, move = stay.place, stay.closed_by
        if move is None:
            return Neighbour(None, [])
        has_left = move.action != "trash.restore" and _is_within(place, move.source)
        if has_left and move.target:
            moved = _rebased(place, move.source, move.target)
            return Neighbour(self.stay(moved, just_after(move.at)), [move])
        if move.action == "trash.restore":  # It replaces nothing, so the item had gone before.
            return Neighbour(None, [])
        trashed, item_id = move.target or move.source, move.item_id if has_left else None
        end = _around(self._out_of_trash.get(item_id or trashed, []), move.at)[1]
        emptyings = self._emptyings.get(place.space, [])
        emptying = _around(emptyings, move.at)[1]
        # The first release recorded no `trash.purge` for the items of an emptied trash.
        if move.item_id is None and emptying and (end is None or emptying < end):
            return Neighbour(None, [move, emptying])
        if end is None:
            return Neighbour(None, [move])
        if end.target:
            restored = _rebased(place, trashed, end.target)
            return Neighbour(self.stay(restored, just_after(end.at)), [move, end])
        emptying = _around(emptyings, end.at)[1]
        if emptying and emptying.request_id == end.request_id:
            return Neighbour(None, [move, end, emptying])
        return Neighbour(None, [move, end])

    def before(self, stay: Stay) -> Neighbour:
        move = stay.opened_by
        if move is None or move.target is None or not _is_within(stay.place, move.target):
            return Neighbour(None, [])
        if move.action == "item.move":
            earlier = _rebased(stay.place, move.target, move.source)
            return Neighbour(self.stay(earlier, move.at), [move])
        for key in _trash_keys(move.source, move.item_id):
            if deletion := _around(self._into_trash.get(key, []), move.at)[0]:
                earlier = _rebased(stay.place, move.target, deletion.target or deletion.source)
                return Neighbour(self.stay(earlier, deletion.at), [deletion, move])
        return Neighbour(None, [move])


def just_after(at: Position) -> Position:
    return at._replace(place=at.place + 1)


def _trash_keys(place: Place, item_id: str | None) -> list[Place | str]:
    """What an item in the trash is known by, the surest first."""
    return [item_id, place] if item_id else [place]


def _around(moves: list[Move], at: Position) -> tuple[Move | None, Move | None]:
    """The last move before `at`, and the first that is not before it."""
    index = bisect_left(moves, True, key=lambda move: move.at < at)
    return moves[index] if index < len(moves) else None, moves[index - 1] if index else None


def _is_within(place: Place, folder: Place) -> bool:
    return place.space == folder.space and f"{place.path}/".startswith(f"{folder.path}/")


def _rebased(place: Place, old: Place, new: Place) -> Place:
    return Place(new.space, new.path + place.path[len(old.path) :])
