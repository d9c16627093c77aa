"""Each folder's total size, number of files and revision.

A change concerns every folder above it. So transactions only note their differences, and the
catalogue carries these up the tree once for each group of commits.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from sqlalchemy import BigInteger, Connection, bindparam, func, select, update

from app.db.schema import nodes, trash, versions
from app.db.schema import spaces as space_rows
from app.db.statements import Statement

_PENDING = "pending totals"
_THIS = nodes.c.id == bindparam("node")
_PARENT = Statement(select(nodes.c.parent_id).where(_THIS))
_SET = Statement(update(nodes).where(_THIS))
_ADD = Statement(
    update(nodes)
    .where(_THIS)
    .values(
        size=nodes.c.size + bindparam("more_size"),
        files=nodes.c.files + bindparam("more_files"),
        modified_at=func.coalesce(bindparam("moment", type_=BigInteger), nodes.c.modified_at),
    )
)


@dataclass(slots=True)
class Difference:
    size: int = 0
    files: int = 0
    revision: int = 0
    modified_at: int | None = None
    """Set if the folder's own list of names has changed. It is not carried up."""

    def include(self, other: Self) -> None:
        self.size += other.size
        self.files += other.files
        self.revision = max(self.revision, other.revision)


def note(db: Connection, folder_id: bytes, difference: Difference) -> None:
    pending = db.info.setdefault(_PENDING, {}).setdefault(folder_id, Difference())
    pending.include(difference)
    pending.modified_at = difference.modified_at or pending.modified_at


def discard(db: Connection) -> None:
    db.info.pop(_PENDING, None)


def flush(db: Connection) -> None:
    """Write what has been noted, with one update for each folder that it concerns."""

    def parent_of(node_id: bytes) -> bytes | None:
        row = _PARENT.run(db, node=node_id)
        return row[0] if row else None

    for folder_id, total in _carried_up(db.info.pop(_PENDING, {}), parent_of):
        _ADD.run(
            db,
            node=folder_id,
            more_size=total.size,
            more_files=total.files,
            moment=total.modified_at,
            revision=total.revision,
        )


def miscounted(db: Connection) -> list[tuple[bytes, tuple[int, int], tuple[int, int]]]:
    """Each folder whose size or number of files is wrong, its totals, and the true ones."""
    query = select(*nodes.c["id", "parent_id", "size", "files"]).where(nodes.c.version_id.is_(None))
    folders = {row.id: row for row in db.execute(query)}
    direct = {folder_id: Difference() for folder_id in folders}
    sums = select(nodes.c.parent_id, func.sum(versions.c.size), func.count()).join_from(
        nodes, versions, versions.c.id == nodes.c.version_id
    )
    for folder_id, size, files in db.execute(sums.group_by(nodes.c.parent_id)):
        if folder_id in direct:
            direct[folder_id] = Difference(size, files)

    def parent_of(node_id: bytes) -> bytes | None:
        parent_id: bytes | None = folders[node_id].parent_id
        return parent_id if parent_id in folders else None

    true = dict(_carried_up(direct, parent_of))
    # Purging keeps no totals, since nobody can see what it is deleting.
    purging = set(db.scalars(select(trash.c.node_id).where(trash.c.state == "purging")))
    removed = set(db.scalars(select(space_rows.c.id).where(space_rows.c.is_removed)))
    skipped = purging | removed
    for folder_id in reversed(true):
        if parent_of(folder_id) in skipped:
            skipped.add(folder_id)
    return [
        (folder_id, stored, (total.size, total.files))
        for folder_id, total in true.items()
        if (stored := folders[folder_id][2:]) != (total.size, total.files)
        and folder_id not in skipped
    ]


def recount(db: Connection) -> None:
    for folder_id, _, (size, files) in miscounted(db):
        _SET.run(db, node=folder_id, size=size, files=files)


def _carried_up(
    differences: dict[bytes, Difference], parent_of: Callable[[bytes], bytes | None]
) -> Iterator[tuple[bytes, Difference]]:
    """Each of these folders and all above them, children first, with the sum of what is below."""
    parents: dict[bytes, bytes | None] = {}
    for start in differences:
        folder_id: bytes | None = start
        while folder_id is not None and folder_id not in parents:
            parents[folder_id] = parent_of(folder_id)
            folder_id = parents[folder_id]
    children = Counter(parents.values())
    ready = [each for each in differences if not children[each]]
    while ready:
        done = ready.pop()
        yield done, differences[done]
        if (parent_id := parents[done]) is not None:
            differences.setdefault(parent_id, Difference()).include(differences[done])
            children[parent_id] -= 1
            if not children[parent_id]:
                ready.append(parent_id)
