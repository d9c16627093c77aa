"""The MAC that binds each file and folder to its parent and its name.

A right is to a space or a folder, and reaches what lies under that. So whoever could put another's
node under a folder of their own, by writing to the catalogue, could read it.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, func, select

from app.db.schema import nodes, trash
from app.runtime.errors import DamagedError
from app.vault.keyring import KeyRing
from offload.records import mac

MAC_SIZE = 16

_PAGE = 5000
_PLACES = (
    select(
        nodes.c.id,
        func.coalesce(nodes.c.parent_id, trash.c.space_id).label("holder_id"),
        func.coalesce(nodes.c.name_hash, trash.c.folder_id),
        nodes.c.place_mac,
    )
    .outerjoin_from(nodes, trash)
    .order_by(nodes.c.id)
    .limit(_PAGE)
)


class MisplacedError(DamagedError):
    def __init__(self, node_id: bytes) -> None:
        super().__init__(
            f"The catalogue is damaged: item {node_id.hex()} is not where it was put. "
            "`strongroom recover` can still write its files out."
        )


def mac_of(ring: KeyRing, node_id: bytes, holder_id: bytes, name_hash: bytes | None) -> bytes:
    """The MAC of a node's place. `holder_id` is the id of its folder.

    An item in the trash is held by its space. It has the id of the folder that it was deleted from
    in place of a name's hash.
    """
    return mac(ring.place_key, node_id + holder_id + (name_hash or b""))[:MAC_SIZE]


def are_valid(
    ring: KeyRing, ids: bytes, parents: bytes, hashes: bytes, macs: bytes
) -> NDArray[np.bool_]:
    """Whether each of many nodes has the MAC of its place. Each column's values lie end to end."""
    if not (count := len(ids) // 16):
        return np.zeros(0, bool)

    def rows(column: bytes) -> NDArray[np.uint8]:
        return np.frombuffer(column, np.uint8).reshape(count, -1)

    texts = np.hstack([rows(ids), rows(parents), rows(hashes)]).view("V64").ravel().tolist()
    due = rows(b"".join(map(mac, repeat(ring.place_key), texts)))
    return np.asarray((due[:, :MAC_SIZE] == rows(macs)).all(axis=1))


def page(after: bytes, db: Connection) -> list[Row[*tuple[Any, ...]]]:
    return list(db.execute(_PLACES.where(nodes.c.id > after)))


def wrong_macs(ring: KeyRing, rows: list[Row[*tuple[Any, ...]]]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each node of a `page` whose MAC is wrong or missing, and the right MAC.

    Roots have none.
    """
    for node_id, holder_id, name_hash, stored in rows:
        if holder_id and (due := mac_of(ring, node_id, holder_id, name_hash)) != stored:
            yield node_id, due


def set_all_macs(db: Connection, ring: KeyRing) -> None:
    """Give every node its MAC, to upgrade a catalogue from before there were these MACs."""
    after = b""
    while rows := page(after, db):
        if due := list(wrong_macs(ring, rows)):
            _set_macs(db, due)
        after = rows[-1].id


def _set_macs(db: Connection, macs: list[tuple[bytes, bytes]]) -> None:
    """Write the MACs in each driver's fastest way, since a catalogue may have millions of nodes."""
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("UPDATE nodes SET place_mac = ?2 WHERE id = ?1", macs)
    else:
        db.exec_driver_sql(
            "UPDATE nodes SET place_mac = given.mac "
            "FROM unnest(%b::bytea[], %b::bytea[]) AS given (id, mac) WHERE nodes.id = given.id",
            tuple(map(list, zip(*macs, strict=True))),
        )
