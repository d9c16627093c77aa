"""A version's checksums and attributes. They tell of its content, so their row is sealed."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, update

from app.db.schema import versions as rows
from app.db.versions import Version
from app.runtime.errors import StrongroomError, UnavailableError
from app.store.store import Store
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.manifest import Manifest

_READERS = 8


class Checksums(NamedTuple):
    crc32: int
    digests: dict[str, str]
    """The verified digests that the sender gave, in base64, by their names in RFC 9530."""
    attributes: dict[str, Any] | None = None
    """What S3 keeps with an object, such as its ETag, metadata and tags."""

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(manifest.crc32, manifest.contents.digests, manifest.contents.attributes)

    def seal(self, ring: KeyRing, file_id: bytes, public_id: bytes) -> bytes:
        fields = [f"{self.crc32:08x}", self.digests, self.attributes]
        text = to_json(fields if self.attributes else fields[:2])
        text += b" " * (-len(text) % 64 if self.attributes else 0)
        return ring.envelopes.seal("checksums", file_id + public_id, text)


def unseal(ring: KeyRing, version: Version) -> Checksums | None:
    try:
        record_id = version.file_id + version.public_id
        text = ring.envelopes.open("checksums", record_id, version.sealed_checksums or b"")
    except EnvelopeError:
        return None
    crc32, *rest = from_json(text)[:3]
    return Checksums(int(crc32, 16), *rest)


async def from_manifests(store: Store, wanted: Sequence[Version]) -> dict[bytes, Checksums]:
    """Read the checksums that these rows lack, and save them. Damaged versions are left out."""
    readers = (
        store.on_thread(_read, store, wanted[first::_READERS])
        for first in range(min(_READERS, len(wanted)))
    )
    found = [each for part in await asyncio.gather(*readers) for each in part]
    with contextlib.suppress(StrongroomError):  # A listing must work on a full disk too.
        for start in range(0, len(found), 100):
            await store.catalogue.write(partial(_keep, store, found[start : start + 100]))
    return {version.id: checksums for version, checksums in found}


def _read(store: Store, wanted: Sequence[Version]) -> list[tuple[Version, Checksums]]:
    found = []
    for version in wanted:
        try:
            manifest = store.vault.manifest(version.id)
        except UnavailableError:
            break
        except (OSError, StrongroomError):
            continue
        if manifest.contents.file_id == version.file_id:
            found.append((version, Checksums.of(manifest)))
    return found


def _keep(store: Store, found: list[tuple[Version, Checksums]], db: Connection) -> None:
    """Unless another request has written the row since, which may know more."""
    for version, checksums in found:
        sealed = checksums.seal(store.vault.ring, version.file_id, version.public_id)
        unchanged = rows.c.sealed_checksums.is_not_distinct_from(version.sealed_checksums)
        db.execute(
            update(rows).where(rows.c.id == version.id, unchanged).values(sealed_checksums=sealed)
        )
