"""Sealed copies of the catalogue, in the store. docs/reference/format.md gives the layout."""

import base64
import json
import os
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from app.db import dump, migrate
from app.db.dump import Part
from app.runtime.clock import now
from app.runtime.errors import DamagedError
from app.vault.envelope import EnvelopeError
from app.vault.objects import Draft, ObjectStore
from app.vault.vault import Vault

_NAME = re.compile(r"snapshots/(\d{8}-[0-9a-f]{16})")
_LARGEST_RECORD = 1 << 30

Kind = Literal["backup", "store"]


class Head(NamedTuple):
    name: str
    revision: str
    taken_at: int
    kind: Kind | None
    """Whether it was written to a backup or a store.

    If None, no deletions were recorded after it.
    """
    is_run: bool
    """Whether the snapshot is known to be a backup's run."""


def names(objects: ObjectStore) -> list[str]:
    """The snapshots' names, the newest first. They are numbered, since clocks can step back."""
    found = (_NAME.fullmatch(key) for key in objects.keys("snapshots"))
    return sorted((match[1] for match in found if match), reverse=True)


def is_key(key: str) -> bool:
    return bool(_NAME.fullmatch(key))


def key_of(name: str) -> str:
    return f"snapshots/{name}"


def number_of(name: str) -> int:
    return int(name[:8])


def write(vault: Vault, kind: Kind, revision: str, parts: Iterable[Part]) -> tuple[str, Draft]:
    """Write a snapshot, and return its name and the draft for the caller to commit."""
    earlier = names(vault.objects)
    name = f"{number_of(earlier[0]) + 1 if earlier else 1:08}-{os.urandom(8).hex()}"
    draft, envelopes, count = vault.objects.draft(key_of(name)), vault.ring.envelopes, 0

    def add(record: object) -> None:
        nonlocal count
        packed = zlib.compress(json.dumps(record).encode(), 1)
        sealed = envelopes.seal("snapshot", name.encode() + count.to_bytes(8), packed)
        draft.write(len(sealed).to_bytes(4) + sealed)
        count += 1

    try:
        add({"revision": revision, "taken_at": now(), "kind": kind})
        for part in parts:
            add(part._asdict())
        add({"end": True})
    except BaseException:
        draft.abandon()
        raise
    return name, draft


def take(vault: Vault, db: Connection) -> str:
    """Take a snapshot without the two logs, which no file needs.

    Backups keep the audit log, and a rebuild begins a new change log.
    """
    name, draft = write(
        vault, "store", migrate.revision(db) or "", dump.parts(db, without=["audit", "changes"])
    )
    try:
        draft.commit()
    except BaseException:
        draft.abandon()
        raise
    return name


def check(vault: Vault, name: str) -> Head:
    """Read the whole snapshot, or raise `DamagedError`."""
    records = _records(vault, name)
    head, tables = _head(name, next(records)), {record.get("table") for record in records}
    return head._replace(is_run=head.is_run or "audit" in tables)


def peek(vault: Vault, name: str) -> Head:
    """Read only the snapshot's first record, or raise `DamagedError`."""
    with closing(_records(vault, name)) as records:
        return _head(name, next(records))


def _head(name: str, record: Any) -> Head:
    kind = record.get("kind")
    return Head(name, record["revision"], record["taken_at"], kind, is_run=kind == "backup")


def version_ids(vault: Vault, name: str) -> list[bytes]:
    found = (part for part in parts(vault, name) if part.table == "versions")
    return [base64.b64decode(row[part.columns.index("id")]) for part in found for row in part.rows]


def parts(vault: Vault, name: str) -> Iterator[Part]:
    for record in _records(vault, name):
        if "table" in record:
            yield Part(record["table"], record["columns"], record["rows"])


def _records(vault: Vault, name: str) -> Generator[Any, None, None]:
    key, offset, count = key_of(name), 0, 0
    try:
        size = vault.objects.size(key)
        with closing(vault.objects.open(key, range(size))) as stored:
            while True:
                length = int.from_bytes(stored.read_at(offset, 4))
                if not 0 < length <= min(size - offset - 4, _LARGEST_RECORD):
                    raise EnvelopeError
                sealed = stored.read_at(offset + 4, length)
                record_id = name.encode() + count.to_bytes(8)
                packed = vault.ring.envelopes.open("snapshot", record_id, sealed)
                if "end" in (record := json.loads(zlib.decompress(packed))):
                    return
                yield record
                offset, count = offset + 4 + length, count + 1
    except (EnvelopeError, FileNotFoundError):
        raise DamagedError(f"The snapshot {name} is damaged or missing.") from None
    except OSError as error:
        raise DamagedError(f"The snapshot {name} can't be read: {error.strerror}.") from None
