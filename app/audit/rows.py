"""Events in the catalogue: many to a row, sealed together."""

import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Row, delete, insert, select

from app.audit.events import Event
from app.audit.table import audit
from app.runtime.clock import SECOND, now
from app.runtime.ids import new_id
from app.store.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

LONGEST_SPAN = 60 * SECOND
"""The most time between a row's first and last event, so a search can use the index by time."""
_PADDED_TO = 256
_PRUNED_AT_ONCE = 100


class Batch(NamedTuple):
    id: bytes
    first_at: int
    last_at: int
    padded: bytes

    @classmethod
    def of(cls, events: Sequence[Event]) -> Self:
        """A batch isn't compressed, or its size would show whether a sender's text is in a name."""
        text = json.dumps(events, ensure_ascii=False, separators=(",", ":"))
        data = text.encode(errors="replace")  # A JSON body can hold half a surrogate pair.
        times = [event.time for event in events]
        return cls(new_id(), min(times), max(times), data + bytes(-len(data) % _PADDED_TO))


def add(db: Connection, store: Store, batch: Batch) -> None:
    """Skip a batch that is stored already, as it is if the reply to an earlier try was lost."""
    if db.scalar(select(audit.c.id).where(audit.c.id == batch.id)) is None:
        sealed = store.vault.ring.envelopes.seal("audit", batch.id, batch.padded)
        times = {"first_at": batch.first_at, "last_at": batch.last_at}
        db.execute(insert(audit), {"id": batch.id, "sealed_detail": sealed, **times})


def record_command(store: Store, action: str, detail: str) -> None:
    """Record a change that was made on the server's own command line."""
    batch = Batch.of([Event(now(), action, "ok", detail=detail, method="COMMAND")])
    store.catalogue.write_now(lambda db: add(db, store, batch))


def events_in(ring: KeyRing, row: Row[Any]) -> list[Event]:
    """A damaged row becomes one `audit.damaged` event, so it is seen and hides no other row."""
    try:
        data = ring.envelopes.open("audit", row.id, row.sealed_detail)
    except EnvelopeError:
        log.error("Row %s of the audit log is damaged.", row.id.hex())
        return [Event(row.last_at, "audit.damaged", "failed", detail=f"row {row.id.hex()}")]
    known = len(Event._fields)
    return [Event(*fields[:known]) for fields in json.loads(data.rstrip(b"\0"))]


async def prune(store: Store) -> dict[str, Any]:
    """Delete the expired rows, a few to a transaction, since other writers wait for each."""
    cutoff = now() - int(store.settings.audit_days * 86400 * SECOND)
    old = select(audit.c.id).where(audit.c.last_at < cutoff).limit(_PRUNED_AT_ONCE)

    def prune_some(db: Connection) -> int:
        return db.execute(delete(audit).where(audit.c.id.in_(old))).rowcount

    pruned = 0
    while count := await store.catalogue.write(prune_some):
        pruned += count
    return {"rows": pruned}
