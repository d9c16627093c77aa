"""Where rings, manifests and blobs lie in the object store."""

import re
from collections.abc import Collection
from contextlib import closing

from app.errors import DamagedError
from app.vault.envelope import EnvelopeError
from app.vault.keyring import KeyRing
from app.vault.manifest import Manifest
from app.vault.objects import Claim, Draft, FolderStore, StoredObject


def newest_ring(objects: FolderStore) -> bytes | None:
    keys = [key for key in objects.keys("rings") if re.fullmatch(r"rings/\d{8}", key)]
    if not keys:
        return None
    with closing(objects.open(max(keys))) as ring:
        return ring.read()


def put_ring(objects: FolderStore, number: int, sealed: bytes) -> None:
    objects.put_if_absent(f"rings/{number:08}", sealed)


def holds_files(objects: FolderStore) -> bool:
    return any(objects.keys("manifests")) or any(objects.keys("blobs"))


class Vault:
    """An unlocked store."""

    def __init__(self, objects: FolderStore, ring: KeyRing) -> None:
        self.objects = objects
        self.ring = ring

    def put_manifest(self, manifest: Manifest) -> None:
        sealed = self.ring.envelopes.seal("manifest", manifest.id, manifest.encode())
        self.objects.put(_manifest_key(manifest.id), sealed)

    def open_manifest(self, manifest_id: bytes) -> tuple[Manifest, StoredObject]:
        """Read a manifest. Its version can't be purged until the object is closed."""
        stored = self._open(_manifest_key(manifest_id), "its manifest")
        try:
            try:
                data = self.ring.envelopes.open("manifest", manifest_id, stored.read())
            except EnvelopeError:
                raise damaged(manifest_id, "its manifest fails its integrity check") from None
            return Manifest.decode(manifest_id, data), stored
        except BaseException:
            stored.close()
            raise

    def commit_blob(self, draft: Draft, manifest_id: bytes, blob_id: bytes) -> None:
        draft.commit(f"{_blob_folder(manifest_id)}/{blob_id.hex()}")

    def open_blob(self, manifest_id: bytes, blob_id: bytes) -> StoredObject:
        return self._open(f"{_blob_folder(manifest_id)}/{blob_id.hex()}", "a blob")

    def has_manifest(self, manifest_id: bytes) -> bool:
        try:
            self.objects.open(_manifest_key(manifest_id)).close()
        except FileNotFoundError:
            return False
        return True

    def claim(self, manifest_id: bytes) -> Claim:
        """The sole right to write a manifest for these blobs. See `FolderStore.claim`."""
        return self.objects.claim(_blob_folder(manifest_id))

    def delete_manifest(self, manifest_id: bytes) -> None:
        self.objects.delete(_manifest_key(manifest_id))

    def delete_blob(self, manifest_id: bytes, blob_id: bytes) -> None:
        self.objects.delete(f"{_blob_folder(manifest_id)}/{blob_id.hex()}")

    def delete_blobs(self, manifest_id: bytes, but: Collection[bytes] = ()) -> None:
        if not but:
            self.objects.delete_under(_blob_folder(manifest_id))
            return
        kept = {blob_id.hex() for blob_id in but}
        for key in list(self.objects.keys(_blob_folder(manifest_id))):
            if key.rpartition("/")[2] not in kept:
                self.objects.delete(key)

    def delete(self, manifest_id: bytes) -> None:
        """Delete a version, in the opposite order of its writing. See `FolderStore.delete`."""
        self.delete_manifest(manifest_id)
        self.delete_blobs(manifest_id)

    def _open(self, key: str, what: str) -> StoredObject:
        try:
            return self.objects.open(key)
        except FileNotFoundError:
            raise DamagedError(f"The stored file is damaged: {what} is missing ({key}).") from None


def damaged(manifest_id: bytes, problem: object) -> DamagedError:
    return DamagedError(f"The stored file is damaged: {problem} (version {manifest_id.hex()}).")


def _manifest_key(manifest_id: bytes) -> str:
    return f"manifests/{manifest_id[:1].hex()}/{manifest_id.hex()}"


def _blob_folder(manifest_id: bytes) -> str:
    return f"blobs/{manifest_id[:1].hex()}/{manifest_id.hex()}"
