"""Finds the events that match a filter, the latest first."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from app.audit import scan
from app.audit.events import Event, Outcome
from app.audit.history import History
from app.audit.path_pattern import PathPattern
from app.audit.scan import Position, Step
from app.audit.spaces import Spaces
from app.runtime.name_folding import fold
from app.store.store import Store

_WHOLE_FOLDERS = frozenset(
    {
        "folder.read",
        "folder.delete",
        "item.move",
        "item.copy",
        "trash.restore",
        "trash.purge",
        "share.create",
        "link.read",
    }
)
"""What is done to all that a folder holds, and so belongs to the history of each path below it."""
_SEARCHES_KEPT = 8


@dataclass(frozen=True)
class Filter:
    since: int = 0
    account: str | None = None
    action: str | None = None
    outcome: Outcome | None = None
    path: str | None = None
    item_id: str | None = None


class Search:
    def __init__(self, store: Store, wanted: Filter) -> None:
        self._store = store
        self._wanted = wanted
        self._account = None if wanted.account is None else fold(wanted.account)
        self._pattern = PathPattern(wanted.path or "")
        self._history: History | None = None
        if wanted.path and wanted.path.strip("/"):
            self._history = History(store, self._pattern, wanted.since)

    @property
    def is_partial(self) -> bool:
        return self._history is not None and self._history.is_partial

    def prepare(self) -> bool:
        """Do a short piece of the work that `steps` needs. Tells whether all of it is done."""
        return self._history is None or self._history.advance()

    def steps(self, before: Position) -> Iterator[Step]:
        spaces = Spaces.load(self._store)
        for step in scan.steps(self._store, self._matches, self._wanted.since, before):
            yield step._replace(found=[(at, spaces.with_names(event)) for at, event in step.found])

    def _matches(self, at: Position, event: Event) -> bool:
        wanted = self._wanted
        if event.action == "audit.damaged":  # The damaged row may have held a match.
            return True
        if not (
            self._is_by_account(event)
            and wanted.outcome in (None, event.outcome)
            and wanted.item_id in (None, event.item_id)
        ):
            return False
        if wanted.action in (None, event.action, event.action.partition(".")[0]):
            return self._is_about_path(at, event) or self._is_about_folder_above(at, event)
        if wanted.action != "file.read" or event.action not in ("link.read", "folder.read"):
            return False
        # A zip with no `item_id` is from a release that recorded no event for each of its files.
        if event.item_id is None and event.outcome in ("ok", "broken") and wanted.path:
            return self._is_about_path(at, event) or self._is_about_folder_above(at, event)
        return event.action == "link.read" and self._is_about_path(at, event)

    def _is_by_account(self, event: Event) -> bool:
        """In any spelling, since a refused sign-in is recorded under the name that was typed."""
        if self._account is None:
            return True
        return event.account is not None and fold(event.account) == self._account

    def _is_about_path(self, at: Position, event: Event) -> bool:
        if self._wanted.path is None:
            return True
        if any(self._pattern.covers(path) for path in (event.path, event.to) if path is not None):
            return True
        return self._history is not None and self._history.includes(at, event)

    def _is_about_folder_above(self, at: Position, event: Event) -> bool:
        if event.action not in _WHOLE_FOLDERS or self._history is None:
            return False
        paths = (path for path in (event.path, event.to) if path is not None)
        return any(map(self._pattern.lies_below, paths)) or self._history.lay_below(at, event)


class OpenSearches:
    """Keeps a search between its pages, so that a path's history is traced once in each worker.

    Only the event loop touches it. A search that isn't here is simply prepared again.
    """

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[Filter, int], Search] = OrderedDict()

    def get(self, store: Store, wanted: Filter, began: int) -> Search:
        return self._kept.get((wanted, began)) or Search(store, wanted)

    def keep(self, wanted: Filter, began: int, search: Search) -> None:
        if wanted.path:
            self._kept[wanted, began] = search
            self._kept.move_to_end((wanted, began))
            if len(self._kept) > _SEARCHES_KEPT:
                self._kept.popitem(last=False)

    def forget(self, wanted: Filter, began: int) -> None:
        self._kept.pop((wanted, began), None)
