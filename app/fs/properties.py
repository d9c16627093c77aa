"""The properties that WebDAV clients keep on items: texts by name, sealed item by item."""

import json
import logging
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, insert, select

from app.db.schema import properties
from app.runtime.errors import PropertiesTooLargeError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

OF_S3 = " s3"
"""The name under which a folder keeps S3's attributes. No XML element can have it."""
MOST_BYTES = 16 << 10
_PADDED_TO = 64

Properties = dict[str, str]


def of_items(db: Connection, ring: KeyRing, ids: Collection[bytes]) -> dict[bytes, Properties]:
    """An item that has none is left out. So is a damaged record, which hides no other."""
    found = {}
    for node_id, sealed in db.execute(select(properties).where(properties.c.node_id.in_(ids))):
        try:
            found[node_id] = json.loads(ring.envelopes.open("properties", node_id, sealed))
        except EnvelopeError:
            log.error("The properties of node %s are damaged.", node_id.hex())
    return found


def of_item(db: Connection, ring: KeyRing, node_id: bytes) -> Properties:
    return of_items(db, ring, [node_id]).get(node_id, {})


def put(db: Connection, ring: KeyRing, node_id: bytes, values: Properties) -> None:
    """Replace all of the item's properties."""
    text = json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode()
    if len(text) > MOST_BYTES:
        raise PropertiesTooLargeError(f"An item's properties can take {MOST_BYTES} bytes in all.")
    db.execute(delete(properties).where(properties.c.node_id == node_id))
    if values:
        sealed = ring.envelopes.seal("properties", node_id, text + b" " * (-len(text) % _PADDED_TO))
        db.execute(insert(properties).values(node_id=node_id, sealed_properties=sealed))


def change(
    db: Connection, ring: KeyRing, node_id: bytes, changes: Mapping[str, str | None]
) -> Properties:
    """Set these, or remove those that are None. Gives all that the item then has."""
    merged = {**of_item(db, ring, node_id), **changes}
    values = {name: value for name, value in merged.items() if value is not None}
    put(db, ring, node_id, values)
    return values


def copy(db: Connection, ring: KeyRing, copy_ids: Mapping[bytes, bytes]) -> None:
    """Give each copy the properties of its original, by whose id it is listed."""
    for node_id, values in of_items(db, ring, copy_ids).items():
        put(db, ring, copy_ids[node_id], values)
