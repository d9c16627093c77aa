"""Where manifests and blobs lie in the object store."""

import re
from collections.abc import Callable, Collection, Iterator

from app.runtime.errors import DamagedError
from app.vault import thumbnails
from app.vault.envelope import EnvelopeError, generation_of
from app.vault.keyring import KeyRing
from app.vault.manifest import Manifest
from app.vault.objects import ObjectStore, exists


class MissingError(DamagedError):
    """An object is not there at all."""


def holds_files(objects: ObjectStore) -> bool:
    return any(objects.keys("manifests")) or any(objects.keys("blobs"))


class Vault:
    """An unlocked store."""

    def __init__(self, objects: ObjectStore, ring: KeyRing) -> None:
        self.objects = objects
        self.ring = ring
        """The ring is replaced when the root key changes, so keep no reference to it."""
        self.after_manifest: dict[bytes, Callable[[], None]] = {}
        """By version: what to call once its manifest is durable. An error there fails the write."""

    def put_manifest(self, manifest: Manifest) -> None:
        self.objects.put(manifest_key(manifest.id), self._seal(manifest))
        if then := self.after_manifest.pop(manifest.id, None):
            then()

    def put_manifests(self, manifests: Collection[Manifest]) -> None:
        """For versions that have no blobs of their own. After an error, any may be there."""
        self.objects.put_many({manifest_key(each.id): self._seal(each) for each in manifests})

    def manifest(self, manifest_id: bytes) -> Manifest:
        return self.decode(manifest_id, self.sealed_manifest(manifest_id))

    def sealed_manifest(self, manifest_id: bytes) -> bytes:
        try:
            return self.objects.get(manifest_key(manifest_id))
        except FileNotFoundError:
            raise missing("its manifest", manifest_key(manifest_id)) from None

    def decode(self, manifest_id: bytes, sealed: bytes) -> Manifest:
        return Manifest.decode(manifest_id, self._open(manifest_id, sealed))

    def reseal_manifest(self, manifest_id: bytes) -> None:
        """Seal a manifest under the newest root key. Nobody may write or delete it meanwhile."""
        sealed = self.sealed_manifest(manifest_id)
        if generation_of(sealed) != self.ring.generation:
            plaintext = self._open(manifest_id, sealed)
            sealed = self.ring.envelopes.seal("manifest", manifest_id, plaintext)
            self.objects.put(manifest_key(manifest_id), sealed)

    def has_manifest(self, manifest_id: bytes) -> bool:
        return exists(self.objects, manifest_key(manifest_id))

    def manifest_ids(self) -> Iterator[bytes]:
        for key in self.objects.keys("manifests"):
            if (version_id := version_of(key)) is not None:
                yield version_id

    def blob_keys(self, manifest_id: bytes) -> list[str]:
        return list(self.objects.keys(_blob_folder(manifest_id)))

    def delete_manifest(self, manifest_id: bytes) -> None:
        self.objects.delete(manifest_key(manifest_id))

    def delete_blob(self, manifest_id: bytes, blob_id: bytes) -> None:
        self.objects.delete(blob_key(manifest_id, blob_id))

    def delete_blobs(self, manifest_id: bytes, but: Collection[bytes] = ()) -> None:
        if not but:
            self.objects.delete_under(_blob_folder(manifest_id))
            return
        kept = {blob_key(manifest_id, blob_id) for blob_id in but}
        for key in self.blob_keys(manifest_id):
            if key not in kept:
                self.objects.delete(key)

    def delete(self, manifest_id: bytes) -> None:
        """Delete a version, in the opposite order of its writing."""
        self.delete_manifest(manifest_id)
        self.delete_blobs(manifest_id)
        thumbnails.delete(self.objects, [manifest_id])

    def with_blobs(self, manifest_ids: Collection[bytes]) -> set[bytes]:
        """The versions that may have separate blobs. A small file has only its manifest."""
        ids = {_blob_folder(each): each for each in manifest_ids}
        return {ids[folder] for folder in self.objects.occupied(ids)}

    def delete_many(self, manifest_ids: Collection[bytes], *, have_blobs: bool) -> None:
        """As `delete`: every manifest is durably gone before any blob goes."""
        self.objects.delete_many([manifest_key(each) for each in manifest_ids])
        if have_blobs:
            self.objects.delete_under(*map(_blob_folder, manifest_ids))
        thumbnails.delete(self.objects, manifest_ids)

    def delete_orphaned_thumbnails(self, shard: bytes) -> None:
        """Those whose manifest, and so whose key, is gone. A crash can leave them."""
        if owners := thumbnails.owners(self.objects, shard):
            present = map(version_of, self.objects.keys(f"manifests/{shard.hex()}"))
            thumbnails.delete(self.objects, owners.difference(present))

    def _seal(self, manifest: Manifest) -> bytes:
        return self.ring.envelopes.seal("manifest", manifest.id, manifest.encode())

    def _open(self, manifest_id: bytes, sealed: bytes) -> bytes:
        try:
            return self.ring.envelopes.open("manifest", manifest_id, sealed)
        except EnvelopeError:
            raise damaged(manifest_id, "its manifest fails its integrity check") from None


def damaged(manifest_id: bytes, problem: object) -> DamagedError:
    return DamagedError(f"The stored file is damaged: {problem} (version {manifest_id.hex()}).")


def missing(what: str, key: str) -> MissingError:
    return MissingError(f"The stored file is damaged: {what} is missing ({key}).")


def manifest_key(manifest_id: bytes) -> str:
    return f"manifests/{manifest_id[:1].hex()}/{manifest_id.hex()}"


def blob_key(manifest_id: bytes, blob_id: bytes) -> str:
    return f"{_blob_folder(manifest_id)}/{blob_id.hex()}"


def version_of(key: str) -> bytes | None:
    """The version whose manifest or blob has this key. None for any other object."""
    found = re.fullmatch(r"(manifests|blobs)/(..)/(\2[0-9a-f]{30})(/[0-9a-f]{32})?", key)
    if found and (found[1] == "blobs") == bool(found[4]) and re.fullmatch("[0-9a-f]+", found[2]):
        return bytes.fromhex(found[3])
    return None


def _blob_folder(manifest_id: bytes) -> str:
    return f"blobs/{manifest_id[:1].hex()}/{manifest_id.hex()}"
