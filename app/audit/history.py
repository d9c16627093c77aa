"""Works out where and when the items that a path pattern names have been, under any name.

A search runs from the latest event back, so it meets a file's later names before the rename that
explains them. The history is therefore traced first, in a pass of its own over the log. That pass
collects the moves, and the *sightings*: events that show an item with the pattern's last name,
which no move of a folder above the item changes. From each sighting the item is followed both ways.
It belongs to the history if the pattern names any of its paths.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from app.audit import moves, scan
from app.audit.events import Event
from app.audit.moves import Move, Moves, Neighbour, Place, Stay, just_after
from app.audit.path_pattern import PathPattern, folders_above, normalized
from app.audit.scan import Position
from app.audit.spaces import Spaces
from app.store.store import Store

_MOST_KEPT = 100_000
"""Bounds a history's memory: its moves and sightings, and apart from those, its stays."""
_KEPT_UNIT = 256
"""A path counts once more towards `_MOST_KEPT` for so many characters."""
_MOST_BEFORE_SINCE = 200_000
"""Events. A search with a start time must stay quick however long the log is."""
_CREATIONS = ("file.write", "link.write", "folder.create")


class _Sighting(NamedTuple):
    at: Position
    is_creation: bool


class _Spans:
    """Spans of time that may overlap. Neither end belongs to a span."""

    def __init__(self, spans: list[tuple[Position, Position]]) -> None:
        spans.sort()
        self._starts = [start for start, _ in spans]
        self._latest_ends = list(accumulate((end for _, end in spans), max))

    def __contains__(self, at: Position) -> bool:
        begun = bisect_left(self._starts, at)
        return begun > 0 and at < self._latest_ends[begun - 1]


class History:
    def __init__(self, store: Store, pattern: PathPattern, since: int) -> None:
        self.is_partial = False
        """Whether a limit kept some moves from being followed."""
        self._pattern = pattern
        self._spaces = Spaces({}, {})
        self._item_ids: set[str] = set()
        self._moves: set[Position] = set()
        self._stays: dict[Place, _Spans] = {}
        self._stays_below: dict[Place, _Spans] = {}
        self._begin = partial(self._trace, store, since)
        self._tracing = self._begin()
        self._turn = threading.Lock()

    def advance(self) -> bool:
        """Do a short piece of the tracing. Tells whether it is complete."""
        with self._turn:
            try:
                return next(self._tracing, True) is True
            except BaseException:
                self._tracing = self._begin()  # A generator that has raised would seem complete.
                raise

    def includes(self, at: Position, event: Event) -> bool:
        """Whether the event is about one of the items, or about something in one."""
        if at in self._moves or event.item_id in self._item_ids:
            return True
        if not self._stays or event.action.startswith("trash."):
            return False  # The path of an item in the trash may be another item's by now.
        return any(
            at in self._stays.get(Place(space, each), ())
            for space, path in self._places(event)
            for each in (path, *folders_above(path))
        )

    def lay_below(self, at: Position, event: Event) -> bool:
        """Whether one of the items was in the folder at the event's `path` at the time."""
        if event.path is None or event.action.startswith("trash."):
            return False
        place = Place(self._spaces.source_key(event), normalized(event.path))
        return at in self._stays_below.get(place, ())

    def _places(self, event: Event) -> Iterator[Place]:
        if event.path:
            yield Place(self._spaces.source_key(event), normalized(event.path))
        if event.to:
            yield Place(self._spaces.key(event), normalized(event.to))

    def _trace(self, store: Store, since: int) -> Iterator[None]:
        self._spaces = Spaces.load(store)
        known = Moves(self._spaces)
        sightings: dict[tuple[Place, int], _Sighting] = {}
        yield from self._collect(store, since, known, sightings)

        first: dict[Stay, _Sighting] = {}
        for (place, _), sighting in sightings.items():
            stay = known.stay(place, sighting.at)
            first[stay] = min(sighting, first.get(stay, sighting))
            yield
        stays: list[Stay] = []
        yield from self._follow(known, first, stays)
        yield from self._index(stays)

    def _collect(
        self, store: Store, since: int, known: Moves, sightings: dict[tuple[Place, int], _Sighting]
    ) -> Iterator[None]:
        """Of a place's sightings between two moves, only the earliest is kept."""
        long_paths = too_early = 0
        for step in scan.steps(store, _has_happened, 0, scan.END):
            for at, event in step.found:
                size = len(sightings) + known.count
                for place, sighting in self._sightings_at_target(at, event):
                    sightings[place, known.count] = sighting
                if event.action in moves.ACTIONS:
                    known.add(at, event)
                for place, sighting in self._sightings_at_path(at, event):
                    sightings[place, known.count] = sighting
                added = len(sightings) + known.count - size
                long_paths += added * (len(event.path or "") + len(event.to or "")) // _KEPT_UNIT
                if size + long_paths + len(self._item_ids) > _MOST_KEPT:
                    self.is_partial = True
                    return
            if step.rest and step.rest.time < since:
                too_early += step.examined
                if too_early > _MOST_BEFORE_SINCE:
                    self.is_partial = True
                    return
            yield

    def _sightings_at_path(self, at: Position, event: Event) -> Iterator[tuple[Place, _Sighting]]:
        if not event.path or not (namesakes := self._pattern.namesakes(event.path)):
            return
        if event.item_id and self._pattern.names(event.path):
            self._item_ids.add(event.item_id)
        if event.action.startswith(("trash.", "upload.", "link.upload")):
            return  # The item isn't at its path any more, or not yet.
        # Only a PUT's status tells a new version from a new file.
        creates = event.action in _CREATIONS and (event.method, event.status) != ("PUT", 200)
        for path in namesakes:
            sighting = _Sighting(at, creates and path == event.path)
            yield Place(self._spaces.source_key(event), path), sighting

    def _sightings_at_target(self, at: Position, event: Event) -> Iterator[tuple[Place, _Sighting]]:
        if not event.to:
            return
        is_copy = event.action == "item.copy"  # Its `item_id` is the original's.
        if event.item_id and not is_copy and self._pattern.names(event.to):
            self._item_ids.add(event.item_id)
        for path in self._pattern.namesakes(event.to):
            sighting = _Sighting(just_after(at), is_copy and path == event.to)
            yield Place(self._spaces.key(event), path), sighting

    def _follow(
        self, known: Moves, first: dict[Stay, _Sighting], wanted: list[Stay]
    ) -> Iterator[None]:
        """The earliest sightings go first, so that no new version is taken for a new file."""
        seen: set[Stay] = set()
        kept = 0
        for start in sorted(first, key=first.__getitem__):
            if start in seen:
                continue
            stays, passed, is_named = set[Stay](), list[Move](), False
            for stay, between in _stays_of_item(known, first, start):
                passed += between
                if stay:
                    stays.add(stay)
                    is_named = is_named or self._pattern.names(stay.place.path)
                    kept += 1 + len(stay.place.path) // _KEPT_UNIT
                if kept > _MOST_KEPT:
                    self.is_partial = True
                    return
                yield
            seen |= stays
            if is_named:
                wanted += stays
                self._moves.update(move.at for move in passed)

    def _index(self, stays: list[Stay]) -> Iterator[None]:
        at_place = defaultdict[Place, list[tuple[Position, Position]]](list)
        below = defaultdict[Place, list[tuple[Position, Position]]](list)
        for stay in stays:
            if len(below) > _MOST_KEPT:
                self.is_partial = True
                break
            at_place[stay.place].append(span := stay.span)
            for folder in folders_above(stay.place.path):
                below[Place(stay.place.space, folder)].append(span)
            yield
        self._stays = {place: _Spans(spans) for place, spans in at_place.items()}
        self._stays_below = {place: _Spans(spans) for place, spans in below.items()}


def _stays_of_item(known: Moves, first: dict[Stay, _Sighting], start: Stay) -> Iterator[Neighbour]:
    yield Neighbour(start, [])
    stay: Stay | None = start
    while stay:
        yield (later := known.after(stay))
        stay = later.stay
    stay = start
    # A file that was made in a folder didn't come along when that folder was moved there.
    while stay and not (stay in first and first[stay].is_creation):
        yield (earlier := known.before(stay))
        stay = earlier.stay


def _has_happened(_: Position, event: Event) -> bool:
    return event.outcome in ("ok", "broken")
