"""Many nodes' names, opened and sorted, with what else a listing is ordered by.

The database can't sort or search sealed names, so that is done here. No step takes the rows one by
one in Python: native code opens and sorts the names, and NumPy does the rest.
"""

import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.db import names
from app.db.schema import nodes
from app.fs import collation
from app.fs.item import ITEMS
from app.fs.rows import Numbers, Rows
from app.fs.tree import Row, Tree
from app.vault.keyring import KeyRing

try:
    from offload._native import sort_texts as _sort_natively
except ImportError:
    _sort_natively = None  # type: ignore[assignment]

_MARK_SIZE = 8
_MOST_KEPT = 256
_MOST_KEPT_BYTES = 96 << 20
_ROW_BYTES = 180
"""What a row weighs besides its name's letters, once it has been put in every order."""


@dataclass(frozen=True, slots=True, eq=False)
class NameIndex:
    """Its columns are in the order of `name_key`, and then of the ids."""

    revision: int | None
    ids: NDArray[np.void]
    names: NDArray[np.object_]
    marks: Numbers
    """The end of each sealed name's tag. While that and the id are the same, so is the name."""
    is_folder: NDArray[np.bool_]
    modified: Numbers
    sizes: Numbers | None
    weight: int
    orders: dict[Hashable, Numbers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def id_at(self, row: int) -> bytes:
        return self.ids[row : row + 1].tobytes()

    def rows_at(self, tree: Tree, rows: list[int]) -> list[Row]:
        """Their rows of `ITEMS`."""
        ids = self.ids[rows].tolist()
        found = {row.id: row for row in tree.db.execute(ITEMS.where(nodes.c.id.in_(ids))).all()}
        return [found[node_id] for node_id in ids]


class NameIndexCache:
    """Keeps the most recently used indexes. The latest stays even if it is over the size limit."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, NameIndex] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> NameIndex | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def keep(self, key: Hashable, index: NameIndex) -> None:
        with self._lock:
            self._kept[key] = index
            self._kept.move_to_end(key)
            total = sum(kept.weight for kept in self._kept.values())
            while len(self._kept) > 1 and (
                total > _MOST_KEPT_BYTES or len(self._kept) > _MOST_KEPT
            ):
                total -= self._kept.popitem(last=False)[1].weight


def name_key(name: str) -> tuple[bytes, str]:
    return collation.sort_keys(name), name


def load(
    ring: KeyRing, rows: Rows, earlier: NameIndex | None, revision: int | None = None
) -> NameIndex:
    """Names that `earlier` has are not opened again."""
    ends = rows.lengths.cumsum()
    padded = np.frombuffer(bytes(_MARK_SIZE) + rows.sealed, np.uint8)
    marks = sliding_window_view(padded, _MARK_SIZE)[ends].view(np.int64).ravel()
    marks[~rows.is_placed] = 0  # Such a row is shown as one whose name is damaged.

    opened, new = _known_names(rows.ids, marks, earlier)
    opened[new] = names.unseal_many(ring, rows.packed(new))
    text = "\0".join([*opened.tolist(), ""])
    order = _by_name(text, rows.ids)
    return NameIndex(
        revision,
        rows.ids[order],
        opened[order],
        marks[order],
        rows.is_folder[order],
        rows.modified[order],
        None if rows.sizes is None else rows.sizes[order],
        weight=sys.getsizeof(text) + _ROW_BYTES * len(order),
    )


def _known_names(
    ids: NDArray[np.void], marks: Numbers, earlier: NameIndex | None
) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
    """A name for each row, and the rows where that is yet to be filled in."""
    if not earlier:
        return np.empty(len(ids), object), np.ones(len(ids), bool)
    theirs, ours = earlier.marks.argsort(), marks.argsort()
    rows = np.empty_like(ours)
    rows[ours] = theirs.take(earlier.marks[theirs].searchsorted(marks[ours]), mode="clip")
    return earlier.names[rows], (earlier.marks[rows] != marks) | (earlier.ids[rows] != ids)


def _by_name(text: str, ids: NDArray[np.void]) -> Numbers:
    """UTF-8 sorts as its code points do, so this is the order of `name_key`."""
    id_text = ids.tobytes().hex("\0", ids.itemsize) + "\0" if len(ids) else ""
    columns = [collation.sort_keys(text), text.encode(), id_text.encode()]
    if _sort_natively is not None:
        return np.frombuffer(_sort_natively(columns), np.int64)
    keys = list(zip(*(column.split(b"\0")[:-1] for column in columns), strict=True))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
