"""Where a version's thumbnails lie, and how they are sealed.

Their key comes from the version's file key, which only its manifest has. So a rotation needn't
touch them, and none can be opened once the manifest is gone. Each can be made again, so a damaged
one counts as missing, and backups leave them out.
"""

import os
import re
from collections.abc import Collection

from app.vault.manifest import Manifest
from app.vault.objects import ObjectStore
from offload.records import open_record, seal_record

_FOLDER = "thumbnails"
_KEY = re.compile(rf"{_FOLDER}/([0-9a-f]{{2}})/(\1[0-9a-f]{{30}})/([0-9]+|no-[a-z]+)")
_INFO = b"strongroom/1 thumbnail"
_SALT_SIZE = 32


def is_key(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def shard_of(key: str) -> int:
    return int(key.split("/")[1], 16)


def get(objects: ObjectStore, manifest: Manifest, name: str) -> bytes | None:
    key = f"{_folder(manifest.id)}/{name}"
    try:
        sealed = objects.get(key)
    except OSError:
        return None
    salt, body = sealed[:_SALT_SIZE], sealed[_SALT_SIZE:]
    return open_record(manifest.contents.file_key, salt, _INFO, body, key.encode())


def put(objects: ObjectStore, manifest: Manifest, name: str, data: bytes) -> None:
    key, salt = f"{_folder(manifest.id)}/{name}", os.urandom(_SALT_SIZE)
    objects.put(
        key, salt + seal_record(manifest.contents.file_key, salt, _INFO, data, key.encode())
    )


def delete(objects: ObjectStore, manifest_ids: Collection[bytes]) -> None:
    if folders := objects.occupied([_folder(each) for each in manifest_ids]):
        objects.delete_under(*folders)


def owners(objects: ObjectStore, shard: bytes) -> set[bytes]:
    """The versions that have thumbnails, among those whose id begins with this byte."""
    keys = objects.keys(f"{_FOLDER}/{shard.hex()}")
    return {bytes.fromhex(found[2]) for found in map(_KEY.fullmatch, keys) if found}


def _folder(manifest_id: bytes) -> str:
    return f"{_FOLDER}/{manifest_id[:1].hex()}/{manifest_id.hex()}"
