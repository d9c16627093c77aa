"""Pages of a bucket's keys, in the byte order of S3, inside one transaction.

It walks the folders depth first. A folder's entry ends in a slash, so that order is the keys' own.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from app.db import names
from app.db.schema import nodes
from app.fs import object_keys
from app.fs.item import ITEMS, PLACE, Item
from app.fs.key_index import KeyIndex, KeyIndexCache, entry_of
from app.fs.tree import Row, Tree
from app.runtime.text import normalize

_ID_LENGTH = 33
_SMALL = 100
"""Folders with so few files are read together, and need no index."""
_MOST_PRELOADED = 3000
_MOST_STALE = 2000
_LAST = "\U0010ffff" * 1100
"""After a prefix, this sorts behind every key that begins with the prefix."""


class Query(NamedTuple):
    prefix: str = ""
    delimiter: str = ""
    after: str = ""
    limit: int = 1000


class Listed(NamedTuple):
    key: str
    item: Item | None
    """None for a common prefix."""


class Page(NamedTuple):
    listed: list[Listed]
    is_truncated: bool

    @property
    def items(self) -> list[Item]:
        return [each.item for each in self.listed if each.item is not None]


class Listing:
    def __init__(self, tree: Tree, indexes: KeyIndexCache) -> None:
        self._tree = tree
        self._indexes = indexes
        self._clock = tree.read_space().clock
        self._query = Query()
        self._wanted = 0
        self._preloaded: dict[bytes, list[tuple[str, Item]]] = {}

    def folders(self, prefix: str, after: str, limit: int) -> list[Item]:
        """Those at the top of the mount, in the order of their names."""
        index = self._indexes.of(self._tree, root := self._tree.get(()), self._clock, anew=True)
        names_of = {
            entry[: -_ID_LENGTH - 1]: entry
            for entry in index.since(prefix)
            if entry.startswith(prefix) and entry[-_ID_LENGTH - 1] == "/"
        }
        chosen = [names_of[name] for name in sorted(names_of) if name > after][:limit]
        return [item for item in self._fetch(root, chosen) if item is not None]

    def page(self, bucket: Item, query: Query) -> Page:
        if "\0" in query.prefix:  # No key has one, but every entry does.
            return Page([], False)
        self._query, self._wanted = query, query.limit + 1
        folder, base = bucket, query.prefix[: query.prefix.rfind("/") + 1]
        for spelling in base.split("/")[:-1]:
            child = self._tree.child(folder, normalize(spelling))
            if (
                not child
                or not child.is_folder
                or object_keys.spelt(self._tree.ring, child) != spelling
            ):
                return Page([], False)
            folder = child
        listed: list[Listed] = []
        for each in self._walk(folder, base) if query.limit else ():
            if each.key > query.after and not (listed and each.key == listed[-1].key):
                if len(listed) == query.limit:
                    return Page(listed, True)
                listed.append(each)
                self._wanted -= 1
        return Page(listed, False)

    def _walk(self, top: Item, top_key: str) -> Iterator[Listed]:
        """Keys up to `after`, and repeats of a common prefix, may be among them."""
        branch = [iter([(top_key, top)])]
        while branch:
            if (found := next(branch[-1], None)) is None:
                branch.pop()
                continue
            key, item = found
            if common := self._common_prefix(key):
                yield Listed(common, None)
            elif not item.is_folder:
                yield Listed(key, item)
            else:
                if key and key.startswith(self._query.prefix) and self._is_key(item):
                    yield Listed(key, item)
                branch.append(self._children(item, key))

    def _common_prefix(self, key: str) -> str:
        prefix, delimiter = self._query[:2]
        at = key.find(delimiter, len(prefix)) if delimiter else -1
        return key[: at + len(delimiter)] if at >= 0 else ""

    def _is_key(self, folder: Item) -> bool:
        if folder.id in self._preloaded:
            return folder.s3_role == object_keys.MARKER or not self._preloaded[folder.id]
        return object_keys.is_key(self._tree, folder)

    def _children(self, folder: Item, base: str) -> Iterator[tuple[str, Item]]:
        """Those that match the prefix, from the one that is or holds the key `after`."""
        prefix, after = self._query.prefix[len(base) :], self._query.after
        if after > base and not after.startswith(base):
            return
        name, slash, _ = after[len(base) :].partition("/") if after > base else ("", "", "")
        start = max(prefix, name + slash)
        if folder.id in self._preloaded:
            for entry, item in self._preloaded[folder.id]:
                if entry >= start and entry.startswith(prefix):
                    yield base + entry[:-_ID_LENGTH], item
            return
        index, stale, is_fresh = self._indexes.of(self._tree, folder, self._clock), 0, False
        while True:
            entries, then = self._candidates(index, base, start, prefix)
            if not entries:
                return
            items = self._fetch(folder, entries)
            gone = [entry for entry, item in zip(entries, items, strict=True) if item is None]
            stale += len(gone)
            if not is_fresh and (stale > _MOST_STALE or any(self._skips(base, e) for e in gone)):
                index, is_fresh = self._indexes.of(self._tree, folder, self._clock, anew=True), True
                continue
            pairs = zip(entries, items, strict=True)
            live = [(base + entry[:-_ID_LENGTH], item) for entry, item in pairs if item]
            self._preload(live)
            yield from live
            start = then

    def _skips(self, base: str, entry: str) -> str:
        """The start of the entries that this one stands for, by sharing their common prefix."""
        key = base + entry[:-_ID_LENGTH]
        common = self._common_prefix(key)
        return "" if common.endswith("/") else common[len(base) :]

    def _candidates(
        self, index: KeyIndex, base: str, start: str, prefix: str
    ) -> tuple[list[str], str]:
        """Enough entries to fill the page, if all are live. Gives where to go on from, too."""
        found: list[str] = []
        entries = index.since(start)
        while (
            len(found) <= self._wanted and (entry := next(entries, "")).startswith(prefix) and entry
        ):
            found.append(entry)
            start = entry + "\0"
            if self._query.delimiter and (shared := self._skips(base, entry)):
                entries = index.since(start := shared + _LAST)
        return found, start

    def _fetch(self, folder: Item, entries: list[str]) -> list[Item | None]:
        """None for each entry that is out of date."""
        tree, ids = self._tree, [bytes.fromhex(entry[-32:]) for entry in entries]
        rows = {row[0]: row for row in tree.db.execute(ITEMS.where(nodes.c.id.in_(ids))).all()}
        found: list[Item | None] = []
        for entry, node_id in zip(entries, ids, strict=True):
            row, spelling = rows.get(node_id), entry[:-_ID_LENGTH].removesuffix("/")
            name = normalize(spelling)
            is_live = row is not None and row[PLACE][0] == folder.id
            if row and is_live and row[PLACE][1] != tree.ring.index(folder.id, name):
                is_live = names.is_damaged(name, node_id)
            item = (
                Item.from_row(tree.require_placed(row), name, folder) if row and is_live else None
            )
            found.append(item if item and object_keys.spelt(tree.ring, item) == spelling else None)
        return found

    def _preload(self, live: list[tuple[str, Item]]) -> None:
        """Read the small folders that the page will reach, with one query for each level."""
        level, room = [], self._wanted
        for key, item in live:
            if (
                room > 0
                and item.is_folder
                and item.files <= _SMALL
                and not self._common_prefix(key)
            ):
                level.append(item)
            room -= item.files or 1
        left = _MOST_PRELOADED
        while level:
            parents = {folder.id: folder for folder in level}
            query = ITEMS.where(nodes.c.parent_id.in_(parents)).limit(left + 1)
            if (left := left - len(rows := self._tree.db.execute(query).all())) < 0:
                return
            self._preloaded |= {folder_id: [] for folder_id in parents}
            children = sorted(
                (self._entry(row, parents[row[PLACE][0]]) for row in rows), key=itemgetter(0)
            )
            for entry, item in children:
                assert item.parent is not None
                self._preloaded[item.parent.id].append((entry, item))
            level = [item for _, item in children if item.is_folder]

    def _entry(self, row: Row, parent: Item) -> tuple[str, Item]:
        tree = self._tree
        item = Item.from_row(row, tree.name_in(tree.require_placed(row)), parent)
        return entry_of(object_keys.spelt(tree.ring, item), item.is_folder, item.id), item
